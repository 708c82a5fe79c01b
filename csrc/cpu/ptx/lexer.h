/* Tokens, and constant expressions. */
#ifndef GK_PTX_LEXER_H
#define GK_PTX_LEXER_H

#include "cpu/ptx/translator.h"

bool ptx_text_is(cpu_text text, const char *spelling);
/* The position of `text` among `choices`, which are separated by spaces, or -1. */
int ptx_text_among(cpu_text text, const char *choices);

/* Consumes a token, and returns it. */
ptx_token ptx_advance(ptx_translator *t);
bool ptx_at(const ptx_translator *t, char punctuation);
bool ptx_accept(ptx_translator *t, char punctuation);
/* Consumes the next token if it is a word among `choices`, and returns its position, or -1. */
int ptx_accept_among(ptx_translator *t, const char *choices);
bool ptx_accept_word(ptx_translator *t, const char *word);
void ptx_expect(ptx_translator *t, char punctuation);
ptx_token ptx_expect_kind(ptx_translator *t, ptx_token_kind kind);
_Noreturn void ptx_unexpected(ptx_translator *t, const char *expected);
/* Consumes everything up to and including `punctuation`. */
void ptx_skip_past(ptx_translator *t, char punctuation);

/* A number, or an expression of integers. */
ptx_token ptx_parse_constant(ptx_translator *t);
uint64_t ptx_parse_integer(ptx_translator *t);

#endif
