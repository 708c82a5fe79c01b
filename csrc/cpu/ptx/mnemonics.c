/* Finds the lowering for an instruction's name, and lists the instructions that have none. */
#include <string.h>

#include "cpu/ptx/lower.h"

static const ptx_mnemonics refused[] = {
    {"mma wmma wgmma tcgen05 ldmatrix stmatrix movmatrix", .feature = "tensor cores"},
    {"tex tld4 txq istypep suld sust sured suq", .feature = "textures and surfaces"},
    {"mapa getctarank clusterlaunchcontrol", .feature = "thread block clusters"},
    {"mbarrier tensormap", .feature = "asynchronous barriers and bulk copies"},
    {"multimem", .feature = "multicast memory"},
    {"alloca stacksave stackrestore", .feature = "alloca"},
    {"vadd vsub vabsdiff vmin vmax vshl vshr vmad vset vset2 vset4",
     .feature = "these video instructions"},
    {0},
};

static const ptx_mnemonics *const lists[] = {
    ptx_integer_mnemonics, ptx_bit_mnemonics,     ptx_float_mnemonics,
    ptx_compare_mnemonics, ptx_convert_mnemonics, ptx_memory_mnemonics,
    ptx_control_mnemonics, ptx_warp_mnemonics,    refused,
};

void ptx_learn_mnemonics(ptx_translator *t) {
    for (size_t i = 0; i < sizeof lists / sizeof(void *); i++)
        for (const ptx_mnemonics *entry = lists[i]; entry->names; entry++)
            for (const char *names = entry->names; *names;) {
                cpu_text name = {names, strcspn(names, " ")};
                ptx_enter(t, &t->known, name, lists[i] == ptx_float_mnemonics)->pointer =
                    (void *)entry;
                names += name.length + (names[name.length] == ' ');
            }
}

const ptx_mnemonics *ptx_find_mnemonic(const ptx_translator *t, cpu_text name, bool on_floats) {
    const cpu_entry *entry = cpu_table_find(&t->known, name, on_floats);
    if (!entry) entry = cpu_table_find(&t->known, name, !on_floats);
    return entry ? entry->pointer : NULL;
}
