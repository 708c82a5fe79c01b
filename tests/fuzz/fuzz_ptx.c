/* A libFuzzer target. Whatever the text, the CPU device must refuse it or run it within bounds. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "cpu/module.h"

#define BUFFER_BYTES 4096
#define MAX_KERNELS 4
#define MAX_PARAMETERS 16

static gk_device *device;

/* Every parameter is the buffer's address, repeated or cut to its size. */
static gk_address values[GK_MAX_PARAMETER_BYTES / sizeof(gk_address) + 1];

static bool stop_at_once(void) { return true; }

static void start(void) {
    gk_interrupted = stop_at_once;
    if (gk_cpu_open(&device) != GK_OK ||
        device->operations->allocate(device, BUFFER_BYTES, values) != GK_OK)
        abort();
    for (size_t i = 1; i < sizeof values / sizeof *values; i++) values[i] = values[0];
}

static void run(gk_module module, const cpu_function *entry, bool sanitize) {
    void *parameters[MAX_PARAMETERS];
    for (size_t i = 0; i < MAX_PARAMETERS; i++) parameters[i] = values;
    gk_fault fault = {0};
    gk_launch launch = {
        .name = entry->name,
        .configuration = {{2, 1, 1}, {35, 1, 1}, .shared_bytes = 64, .cooperative = sanitize},
        .parameters = parameters,
        .sanitize = sanitize,
        .fault = &fault,
    };
    gk_function_attributes attributes;
    const gk_device_operations *operations = device->operations;
    if (entry->signature.parameter_count > MAX_PARAMETERS ||
        operations->find_function(device, module, entry->name, &launch.function, &attributes))
        return;
    operations->fill(device, NULL, values[0], 0, BUFFER_BYTES);
    if (operations->launch(device, NULL, &launch) == GK_FAULT && fault.site_count == 0) abort();
}

typedef struct {
    size_t start, length;
} word;

static bool is_in_word(uint8_t c) { return isalnum(c) || c == '%' || c == '_' || c == '$'; }

static word pick_word(const uint8_t *data, size_t size, unsigned *seed) {
    word picked = {(size_t)rand_r(seed) % size, 0};
    while (picked.start > 0 && is_in_word(data[picked.start - 1])) picked.start--;
    while (picked.start + picked.length < size && is_in_word(data[picked.start + picked.length]))
        picked.length++;
    return picked;
}

static bool is_modifier(const uint8_t *data, word found) {
    return found.start > 0 && data[found.start - 1] == '.';
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* Changed bytes rarely get past the parser, so half of the time one word replaces a similar one. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    for (int tries = size > 0 && seed % 2 ? 16 : 0; tries > 0; tries--) {
        word old = pick_word(data, size, &seed), fresh = pick_word(data, size, &seed);
        uint8_t text[64];
        if (old.length == 0 || fresh.length == 0 || fresh.length > sizeof text ||
            is_modifier(data, old) != is_modifier(data, fresh) ||
            size - old.length + fresh.length > most)
            continue;
        memcpy(text, data + fresh.start, fresh.length);
        memmove(data + old.start + fresh.length, data + old.start + old.length,
                size - old.start - old.length);
        memcpy(data + old.start, text, fresh.length);
        return size - old.length + fresh.length;
    }
    return LLVMFuzzerMutate(data, size, most);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!device) start();
    char *text = calloc(size + 1, 1);
    if (!text) abort();
    gk_module handle;
    gk_status status =
        device->operations->load_module(device, memcpy(text, data, size), size, &handle);
    free(text); /* the module must not need it */
    if (status == GK_BAD_CODE && strncmp(gk_message(), "PTX line ", 9) != 0) abort();
    if (status != GK_OK) return 0;

    const cpu_module *module = handle;
    for (size_t i = 0, kernels = 0; i < module->function_count && kernels < MAX_KERNELS; i++)
        if (module->functions[i]->is_kernel)
            run(handle, module->functions[i], (size + kernels++) % 2);
    device->operations->unload_module(device, handle);
    return 0;
}
