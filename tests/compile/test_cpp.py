"""Reading the declarations in C++ text, without a compiler."""

import contextlib
import itertools
import time

import pytest
from hypothesis import given, settings, strategies
from support import EXHAUSTIVE

import gpukern as gk
from gpukern._compile import _cpp, definitions, without_comments_and_strings
from gpukern._compile._source_text import logical_lines


def read(source):
    """Each declaration's text, head and uses, those of members included."""
    lines = logical_lines(source)
    macros = _cpp.Macros(x.rest for x in _cpp.directives(lines) if x.keyword == "define")
    code = _cpp.without_directives(lines)
    assert len(code) == len(without_comments_and_strings(source)) == len(source)

    def walk(declarations, start, end, is_member):
        edges = [x for each in declarations for x in (each.start, *each.body, each.end)]
        assert all(a <= b for a, b in itertools.pairwise([start, *edges, end]))
        for each in declarations:
            head = _cpp.read_head(code, each, macros, is_member)
            uses = _cpp.read_uses(code[each.start : each.end], macros, is_member)
            yield source[each.start : each.end], head, uses
            yield from walk(each.members, *each.body, True)

    return list(walk(_cpp.outline(code, macros), 0, len(code), False))


DECLARATIONS = {
    "int a = 1'000, *b[] = {0, 0};": "a b",
    "void (*callback)(int);": "callback",
    'const char *text = R"x(}")x";': "text",
    "auto lambda = [](int) { return '}'; };": "lambda",
    "enum class Mode : int { OFF, ON };": "Mode OFF ON",
    "typedef struct __align__(8) {} Pair;": "Pair",
    "struct Pair f(int) { return {}; }": "f",
    "using Real = float;": "Real",
    "Grid::Grid() : a{1}, b(2) { /* } */ }": "Grid",
    "template <class T, int N = (1 > 2)> __global__ void __launch_bounds__(N) k(T) {}": "k",
    "template <> BOTH inline int f<int>() { // \\\n }\n }": "f",
    "int main() try { k<<<1, 1>>>(); } catch (...) {}": "main",
}


def test_a_source_is_cut_into_its_declarations():
    source = '#define BOTH __host__ \\\n __device__\nnamespace a { extern "C" {\n'
    found = read(source + "\n".join(DECLARATIONS) + "}}")
    expected = [(text, set(names.split())) for text, names in DECLARATIONS.items()]
    assert [(text, head.names) for text, head, _ in found] == expected


def test_local_names_are_no_uses():
    ((_, _, uses),) = read("void f(int a) { { int b = a; } for (int c : d) b += c + ::a + e.g; }")
    assert (uses.names & set("abcde"), uses.members) == (set("abde"), {"g"})
    ((_, _, uses),) = read("template <class T> T f(T a) { return a; }")
    assert not uses.names & {"T", "a"}


def test_definitions_of_a_template():
    source = """__device__ void rhs(double);  // void rhs(int fake) {}
        __device__ void rhs(const %(T)s *y, Pair<int, 2> p, int n = f(1, 2)) { y[0]; }"""
    rhs, declared = definitions(source)
    assert (declared.parameters, declared.body) == ((("double", ""),), "")
    assert rhs.parameters == (("const T *", "y"), ("Pair < int , 2 >", "p"), ("int", "n"))
    assert (rhs.name, rhs.result, rhs.body, rhs.on_device) == ("rhs", "void", "{ y[0]; }", True)


PIECES = [
    *"{}()[]<>;:,=*~'\"\\\n\t#é\ud800",
    *("struct", "enum", "namespace", "template", "operator", "using", "typedef", "extern", "try"),
    *("catch", "public", "friend", "int", "a", "M", "__global__", "__align__", "::", "<<<", "//"),
    *("/*", "*/", 'R"(', "\r\n", "\n#define M", "\n#define M(a)", "\n#if", *DECLARATIONS),
]


@settings(max_examples=5000 if EXHAUSTIVE else 100, deadline=None, derandomize=not EXHAUSTIVE)
@given(strategies.lists(strategies.sampled_from(PIECES), max_size=40).map(" ".join))
def test_any_text_is_cut_into_ordered_parts(source):
    texts = [text for text, _, _ in read(source)]
    assert all(text.strip() for text in texts)


@pytest.mark.parametrize("piece", ["(", "{", "a<", '"', "/*", 'R"(', "__align__(", "struct a{};"])
def test_time_grows_no_faster_than_the_text(piece):
    start = time.process_time()
    with contextlib.suppress(gk.CompileError):
        definitions("void f() " + piece * (60_000 // len(piece)))
    assert time.process_time() - start < 5  # It takes a fiftieth of that; a square, minutes.
