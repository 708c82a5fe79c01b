"""The pieces from which each class builds its `_repr_html_`."""

from collections.abc import Iterable, Mapping, Sequence


class Html(str):
    """Markup. Any other string is text, and is escaped where it meets markup."""


def tag(name: str, *children: object, left: bool = False) -> Html:
    import html  # Its table of entities would slow `import gpukern`.

    inside = "".join(x if isinstance(x, Html) else html.escape(str(x)) for x in children)
    style = ' style="text-align: left"' if left else ""
    return Html(f"<{name}{style}>{inside}</{name}>")


def table(rows: Iterable[Sequence[object]], header: Sequence[object] = ()) -> Html:
    """Each row starts with its label."""
    head = [tag("thead", tag("tr", *(tag("th", x) for x in header)))] if header else []
    body = [
        tag("tr", tag("th", label, left=True), *(tag("td", x) for x in cells))
        for label, *cells in rows
    ]
    return tag("table", *head, tag("tbody", *body))


def facts(values: Mapping[str, object]) -> Html:
    """A table of names and values."""
    rows = [
        tag("tr", tag("th", name, left=True), tag("td", value, left=True))
        for name, value in values.items()
    ]
    return tag("table", tag("tbody", *rows))


def page(kind: str, summary: object, *body: Html) -> Html:
    """A heading of the object's kind and a summary, above the body."""
    return tag("div", tag("p", tag("strong", kind), " ", summary), *body)
