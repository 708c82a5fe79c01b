// Stands in for the host's header, which NVRTC cannot read.
#pragma once

// libcu++, and many sources, define these and the macros of math.h again in other spellings.
#pragma nv_diag_suppress 47

#define __WORDSIZE 64
#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define CHAR_MIN ('\xFF' < 0 ? SCHAR_MIN : 0)
#define CHAR_MAX ('\xFF' < 0 ? SCHAR_MAX : UCHAR_MAX)
#define SHRT_MIN (-SHRT_MAX - 1)
#define SHRT_MAX 0x7FFF
#define USHRT_MAX 0xFFFF
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 0x7FFFFFFF
#define UINT_MAX 0xFFFFFFFF
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX 0x7FFFFFFFFFFFFFFFL
#define ULONG_MAX 0xFFFFFFFFFFFFFFFFUL
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 0x7FFFFFFFFFFFFFFFLL
#define ULLONG_MAX 0xFFFFFFFFFFFFFFFFULL
