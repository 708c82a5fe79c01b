/* From PTX text to a module that the interpreter can run. */
#ifndef GK_PTX_TRANSLATE_H
#define GK_PTX_TRANSLATE_H

#include "cpu/program.h"

/* Fills a zeroed module. Malformed text is GK_BAD_CODE; what is only unsupported marks the
 * function that uses it. Even after a failure, the arena of the module needs clearing. */
gk_status ptx_translate(const char *text, size_t bytes, cpu_module *module);

#endif
