#include "cpu/ptx/lexer.h"

#include <locale.h>
#include <stdlib.h>

#include "cpu/scalar.h"

bool ptx_text_is(cpu_text text, const char *spelling) {
    return strlen(spelling) == text.length && memcmp(text.start, spelling, text.length) == 0;
}

int ptx_text_among(cpu_text text, const char *choices) {
    for (int position = 0; *choices; position++) {
        size_t length = 0;
        while (choices[length] && choices[length] != ' ') length++;
        if (length == text.length && memcmp(choices, text.start, length) == 0) return position;
        choices += length + (choices[length] == ' ');
    }
    return -1;
}

/* Not <ctype.h>, which follows the locale. */
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static char lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }
static bool continues_name(char c) {
    return is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z') || c == '_' || c == '$';
}

static unsigned digit_value(char c) {
    if (is_digit(c)) return (unsigned)(c - '0');
    return lower(c) >= 'a' && lower(c) <= 'f' ? (unsigned)(lower(c) - 'a' + 10) : 16;
}

static char peek(const ptx_lexer *lexer, size_t ahead) {
    return (char)(ahead < (size_t)(lexer->end - lexer->cursor) ? lexer->cursor[ahead] : '\0');
}

_Noreturn static void bad_token(ptx_translator *t, const char *problem) {
    t->line = t->lexer.line;
    ptx_malformed(t, "%s", problem);
}

static void skip_blanks(ptx_translator *t) {
    ptx_lexer *lexer = &t->lexer;
    for (;;) {
        char c = peek(lexer, 0);
        if (c == ' ' || (c >= '\t' && c <= '\r')) {
            lexer->line += c == '\n';
            lexer->cursor++;
        } else if (c == '/' && peek(lexer, 1) == '/') {
            while (lexer->cursor < lexer->end && *lexer->cursor != '\n') lexer->cursor++;
        } else if (c == '/' && peek(lexer, 1) == '*') {
            for (lexer->cursor += 2; peek(lexer, 0) != '*' || peek(lexer, 1) != '/';) {
                if (lexer->cursor == lexer->end) bad_token(t, "a comment never ends");
                lexer->line += *lexer->cursor++ == '\n';
            }
            lexer->cursor += 2;
        } else {
            return;
        }
    }
}

/* Returns how many digits there were. */
static size_t scan_digits(ptx_translator *t, unsigned base, uint64_t *value) {
    size_t count = 0;
    for (unsigned digit; (digit = digit_value(peek(&t->lexer, 0))) < base; count++) {
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            bad_token(t, "a number does not fit in 64 bits");
        t->lexer.cursor++;
    }
    return count;
}

static double scan_decimal_fraction(ptx_translator *t) {
    char digits[128] = {0}, *end;
    for (size_t i = 0; i + 1 < sizeof digits; i++) digits[i] = peek(&t->lexer, i);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), before = uselocale(plain);
    double value = strtod(digits, &end);
    uselocale(before);
    if (plain) freelocale(plain);
    t->lexer.cursor += end - digits;
    return value;
}

static void scan_number(ptx_translator *t, ptx_token *token) {
    ptx_lexer *lexer = &t->lexer;
    size_t leading = 0;
    while (is_digit(peek(lexer, leading))) leading++;
    char next = lower(peek(lexer, leading));
    bool from_zero = *lexer->cursor == '0', prefixed = from_zero && leading == 1, valid = true;
    token->kind = PTX_INTEGER;
    if (prefixed && (next == 'f' || next == 'd')) {
        token->kind = next == 'f' ? PTX_SINGLE : PTX_DOUBLE;
        lexer->cursor += 2;
        valid = scan_digits(t, 16, &token->bits) == (next == 'f' ? 8 : 16);
    } else if (prefixed && (next == 'x' || next == 'b')) {
        lexer->cursor += 2;
        valid = scan_digits(t, next == 'x' ? 16 : 2, &token->bits) > 0;
    } else if (next == '.' || next == 'e') {
        token->kind = PTX_DOUBLE;
        token->bits = bits_of_f64(scan_decimal_fraction(t));
    } else {
        scan_digits(t, from_zero ? 8 : 10, &token->bits);
    }
    if (token->kind == PTX_INTEGER && peek(lexer, 0) == 'U') lexer->cursor++;
    if (!valid || continues_name(peek(lexer, 0))) bad_token(t, "a number is malformed");
}

static void scan_string(ptx_translator *t) {
    ptx_lexer *lexer = &t->lexer;
    for (lexer->cursor++; peek(lexer, 0) != '"'; lexer->cursor++) {
        if (peek(lexer, 0) == '\\') lexer->cursor++;
        if (peek(lexer, 0) == '\0' || *lexer->cursor == '\n') bad_token(t, "a string never ends");
    }
    lexer->cursor++;
}

static void scan_word(ptx_lexer *lexer) {
    for (;;) {
        while (continues_name(peek(lexer, 0))) lexer->cursor++;
        if (peek(lexer, 0) != ':' || peek(lexer, 1) != ':') return;
        lexer->cursor += 2;
    }
}

static ptx_token scan(ptx_translator *t) {
    ptx_lexer *lexer = &t->lexer;
    skip_blanks(t);
    ptx_token token = {.kind = PTX_END, .text = {lexer->cursor, 0}, .line = lexer->line};
    if (lexer->cursor == lexer->end) return token;
    char c = *lexer->cursor;
    if (is_digit(c)) {
        scan_number(t, &token);
    } else if (continues_name(c) || (c == '%' && continues_name(peek(lexer, 1)))) {
        token.kind = PTX_NAME;
        do lexer->cursor++;
        while (continues_name(peek(lexer, 0)));
    } else if (c == '.' && continues_name(peek(lexer, 1))) {
        token.kind = PTX_WORD;
        token.text.start = ++lexer->cursor;
        scan_word(lexer);
    } else if (c == '"') {
        token.kind = PTX_STRING;
        scan_string(t);
    } else if (c > ' ' && c <= '~') {
        token.kind = PTX_PUNCTUATION;
        lexer->cursor += (c == '<' || c == '>') && peek(lexer, 1) == c ? 2 : 1;
    } else {
        bad_token(t, "a character is not printable ASCII");
    }
    token.text.length = (size_t)(lexer->cursor - token.text.start);
    return token;
}

ptx_token ptx_advance(ptx_translator *t) {
    ptx_token consumed = t->lexer.token;
    t->line = consumed.line;
    t->lexer.token = scan(t);
    return consumed;
}

bool ptx_at(const ptx_translator *t, char punctuation) {
    const ptx_token *token = &t->lexer.token;
    return token->kind == PTX_PUNCTUATION && token->text.length == 1 &&
           *token->text.start == punctuation;
}

bool ptx_accept(ptx_translator *t, char punctuation) {
    if (!ptx_at(t, punctuation)) return false;
    ptx_advance(t);
    return true;
}

int ptx_accept_among(ptx_translator *t, const char *choices) {
    if (t->lexer.token.kind != PTX_WORD) return -1;
    int position = ptx_text_among(t->lexer.token.text, choices);
    if (position >= 0) ptx_advance(t);
    return position;
}

bool ptx_accept_word(ptx_translator *t, const char *word) { return ptx_accept_among(t, word) >= 0; }

void ptx_unexpected(ptx_translator *t, const char *expected) {
    const ptx_token *token = &t->lexer.token;
    t->line = token->line;
    if (token->kind == PTX_END) ptx_malformed(t, "expected %s, but the text ends", expected);
    char shown[64] = {0};
    for (size_t i = 0; i < token->text.length && i + 1 < sizeof shown; i++) {
        char c = token->text.start[i];
        shown[i] = (char)(c >= ' ' && c <= '~' ? c : '?');
    }
    ptx_malformed(t, "expected %s, not '%s%s'", expected, token->kind == PTX_WORD ? "." : "",
                  shown);
}

void ptx_expect(ptx_translator *t, char punctuation) {
    if (!ptx_accept(t, punctuation)) ptx_unexpected(t, (char[]){'\'', punctuation, '\'', '\0'});
}

ptx_token ptx_expect_kind(ptx_translator *t, ptx_token_kind kind) {
    static const char *const descriptions[] = {
        [PTX_NAME] = "a name",        [PTX_WORD] = "a directive",
        [PTX_INTEGER] = "an integer", [PTX_DOUBLE] = "a version number",
        [PTX_STRING] = "a string",
    };
    if (t->lexer.token.kind != kind) ptx_unexpected(t, descriptions[kind]);
    return ptx_advance(t);
}

void ptx_skip_past(ptx_translator *t, char punctuation) {
    while (t->lexer.token.kind != PTX_END && !ptx_at(t, punctuation)) ptx_advance(t);
    ptx_expect(t, punctuation);
}

static ptx_token parse_binary(ptx_translator *t, int lowest_precedence, int depth);

static uint64_t integer_of(ptx_translator *t, ptx_token token) {
    if (token.kind != PTX_INTEGER) ptx_malformed(t, "expected an integer, not a fraction");
    return token.bits;
}

static ptx_token parse_unary(ptx_translator *t, int depth) {
    if (depth > PTX_MAX_NESTING)
        ptx_malformed(t, "an expression is nested more than %d deep", PTX_MAX_NESTING);
    ptx_token value = t->lexer.token;
    if (ptx_accept(t, '(')) {
        value = parse_binary(t, 0, depth + 1);
        ptx_expect(t, ')');
    } else if (ptx_accept(t, '+')) {
        value = parse_unary(t, depth + 1);
    } else if (ptx_accept(t, '-')) {
        value = parse_unary(t, depth + 1);
        if (value.kind == PTX_INTEGER) value.bits = 0 - value.bits;
        if (value.kind == PTX_SINGLE) value.bits ^= (uint64_t)1 << 31;
        if (value.kind == PTX_DOUBLE) value.bits ^= (uint64_t)1 << 63;
    } else if (ptx_accept(t, '~')) {
        value = parse_unary(t, depth + 1);
        value.bits = ~integer_of(t, value);
    } else if (value.kind == PTX_NAME && ptx_text_is(value.text, "WARP_SZ")) {
        ptx_advance(t);
        value = (ptx_token){.kind = PTX_INTEGER, .bits = GK_WARP_SIZE};
    } else if (value.kind == PTX_INTEGER || value.kind == PTX_SINGLE || value.kind == PTX_DOUBLE) {
        ptx_advance(t);
    } else {
        ptx_unexpected(t, "a number");
    }
    return value;
}

static uint64_t apply(ptx_translator *t, char operation, uint64_t a, uint64_t b) {
    switch (operation) {
    case '|': return a | b;
    case '^': return a ^ b;
    case '&': return a & b;
    case '<': return b < 64 ? a << b : 0;
    case '>': return (uint64_t)shift_right_s64((s64)a, b < 64 ? (u32)b : 64);
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    default:
        if (b == 0) ptx_malformed(t, "an expression divides by zero");
        return (uint64_t)divide_s64((s64)a, (s64)b);
    }
}

static ptx_token parse_binary(ptx_translator *t, int lowest_precedence, int depth) {
    static const int precedences[] = {0, 1, 2, 3, 3, 4, 4, 5, 5};
    ptx_token left = parse_unary(t, depth);
    while (t->lexer.token.kind == PTX_PUNCTUATION) {
        int found = ptx_text_among(t->lexer.token.text, "| ^ & << >> + - * /");
        if (found < 0 || precedences[found] < lowest_precedence) break;
        char operation = *ptx_advance(t).text.start;
        ptx_token right = parse_binary(t, precedences[found] + 1, depth + 1);
        left.bits = apply(t, operation, integer_of(t, left), integer_of(t, right));
    }
    return left;
}

ptx_token ptx_parse_constant(ptx_translator *t) { return parse_binary(t, 0, 0); }

uint64_t ptx_parse_integer(ptx_translator *t) { return integer_of(t, ptx_parse_constant(t)); }
