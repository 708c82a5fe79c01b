/* The functions that a GPU's runtime supplies: printf, assert, malloc and free. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cpu/run/fault.h"
#include "cpu/run/sanitizer.h"
#include "cpu/scalar.h"

#define MAX_STRING_BYTES 16384 /* what follows is cut off */
#define MAX_FIELD_WIDTH 4096
#define PRINTF_FUEL 256

typedef struct {
    cpu_warp *warp;
    uint32_t lane;
    const cpu_signature *slots;
} caller;

static char *slot_of(const caller *from, cpu_slot slot) {
    const cpu_frame *frame = from->warp->paths[0].frame;
    return frame->local + from->lane * frame->function->local_bytes + slot.offset;
}

static size_t at_most_eight(cpu_slot slot) { return slot.bytes < 8 ? slot.bytes : 8; }

static uint64_t argument(const caller *from, size_t index) {
    uint64_t value = 0;
    if (index >= from->slots->parameter_count) return 0;
    cpu_slot slot = from->slots->parameters[index];
    memcpy(&value, slot_of(from, slot), at_most_eight(slot));
    return value;
}

static void set_result(const caller *from, uint64_t value) {
    memcpy(slot_of(from, from->slots->result), &value, at_most_eight(from->slots->result));
}

static bool fetch(const caller *from, uint64_t address, size_t bytes, void *value) {
    cpu_access access = {address, bytes, CPU_GENERIC, CPU_READS, from->lane};
    cpu_area area;
    if (!cpu_locate(from->warp, &access, &area)) return false;
    memcpy(value, cpu_host_address(&area, &access), bytes);
    return true;
}

/* Reads at most `size` - 1 bytes, and terminates them. */
static bool fetch_string(const caller *from, uint64_t address, char *text, size_t size) {
    for (size_t i = 0; i + 1 < size; i++) {
        if (!fetch(from, address + i, 1, &text[i])) return false;
        if (text[i] == '\0') return true;
    }
    text[size - 1] = '\0';
    return true;
}

typedef struct {
    const caller *from;
    const char *format;
    uint64_t values; /* the address of the next, each being aligned to its size */
    uint64_t count;
} printing;

static bool next_value(printing *state, size_t bytes, uint64_t *value) {
    uint64_t address = (state->values + bytes - 1) / bytes * bytes;
    state->values = address + bytes;
    state->count++;
    *value = 0;
    return fetch(state->from, address, bytes, value);
}

/* A width or a precision: digits, or `*` for a value. */
static bool parse_amount(printing *state, int *amount) {
    int64_t number = 0;
    if (*state->format == '*') {
        uint64_t value;
        state->format++;
        if (!next_value(state, 4, &value)) return false;
        number = (int32_t)value;
    } else {
        for (; *state->format >= '0' && *state->format <= '9'; state->format++)
            if (number <= MAX_FIELD_WIDTH) number = 10 * number + (*state->format - '0');
    }
    *amount = (int)(number > MAX_FIELD_WIDTH    ? MAX_FIELD_WIDTH
                    : number < -MAX_FIELD_WIDTH ? -MAX_FIELD_WIDTH
                                                : number);
    return true;
}

typedef struct {
    char flags[8], letter;
    int width, precision;
    unsigned integer_bits;
} conversion;

static bool print_value(printing *state, const conversion *wanted) {
    bool is_integer = strchr("diouxX", wanted->letter), is_signed = strchr("di", wanted->letter);
    bool is_word = wanted->letter == 'c' || (is_integer && wanted->integer_bits <= 32);
    uint64_t value;
    if (!next_value(state, is_word ? 4 : 8, &value)) return false;
    char format[32];
    snprintf(format, sizeof format, "%%%s*.*%s%c", wanted->flags, is_integer ? "ll" : "",
             wanted->letter);
    int width = wanted->width, precision = wanted->precision;
    if (is_integer) {
        value = is_signed ? (uint64_t)extract_s64((s64)value, 0, wanted->integer_bits)
                          : extract_u64(value, 0, wanted->integer_bits);
        printf(format, width, precision, (unsigned long long)value);
    } else if (wanted->letter == 'c') {
        printf(format, width, -1, (int)value);
    } else if (wanted->letter == 'p') {
        printf(format, width, -1, (void *)(uintptr_t)value);
    } else if (wanted->letter == 's') {
        char text[MAX_STRING_BYTES] = "(null)";
        size_t size = precision >= 0 ? (size_t)precision + 1 : sizeof text;
        if (value && !fetch_string(state->from, value, text, size)) return false;
        printf(format, width, precision, text);
    } else {
        printf(format, width, precision, f64_from_bits(value));
    }
    return true;
}

/* The format is at a percent sign. What makes no sense is printed as it stands. */
static bool print_conversion(printing *state) {
    const char *start = state->format++;
    conversion wanted = {.precision = -1, .integer_bits = 32};
    size_t flag_count = strspn(state->format, "-+ #0");
    snprintf(wanted.flags, sizeof wanted.flags, "%.*s", (int)flag_count, state->format);
    state->format += flag_count;
    if (!parse_amount(state, &wanted.width)) return false;
    if (*state->format == '.') {
        state->format++;
        if (!parse_amount(state, &wanted.precision)) return false;
    }
    for (; *state->format && strchr("hlzjt", *state->format); state->format++)
        if (*state->format == 'h')
            wanted.integer_bits = wanted.integer_bits == 32 ? 16 : 8;
        else
            wanted.integer_bits = 64;
    wanted.letter = *state->format;
    if (wanted.letter) state->format++;
    if (wanted.letter && strchr("diouxXcpsfFeEgGaA", wanted.letter))
        return print_value(state, &wanted);
    fwrite(start, 1, wanted.letter == '%' ? 1 : (size_t)(state->format - start), stdout);
    return true;
}

static bool print(const caller *from) {
    char format[MAX_STRING_BYTES];
    printing state = {from, format, argument(from, 1), 0};
    if (argument(from, 0) == 0) {
        set_result(from, UINT64_MAX);
        return true;
    }
    if (!fetch_string(from, argument(from, 0), format, sizeof format)) return false;
    from->warp->worker->grid->printed = true;
    from->warp->fuel -= PRINTF_FUEL;
    bool succeeded = true;
    flockfile(stdout);
    while (succeeded && *state.format) {
        size_t plain = strcspn(state.format, "%");
        fwrite(state.format, 1, plain, stdout);
        state.format += plain;
        if (*state.format) succeeded = print_conversion(&state);
    }
    funlockfile(stdout);
    set_result(from, state.count);
    return succeeded;
}

static bool fail_assertion(const caller *from) {
    char condition[512];
    return fetch_string(from, argument(from, 0), condition, sizeof condition) &&
           cpu_fault(from->warp, from->lane, NULL, "failed the assertion `%s`", condition);
}

static bool allocate(const caller *from) {
    cpu_request request = {.bytes = argument(from, 0), .purpose = CPU_FOR_KERNEL};
    gk_address address = 0;
    cpu_grid *grid = from->warp->worker->grid;
    if (cpu_allocate(&request, &address) == GK_OK && grid->sanitizer)
        cpu_forget_accesses(grid->sanitizer, address, request.bytes);
    set_result(from, address);
    return true;
}

static bool release(const caller *from) {
    gk_address address = argument(from, 0);
    if (address == 0) return true;
    if (!cpu_release(address, CPU_FOR_KERNEL)) {
        const cpu_allocation *found = cpu_find_allocation(address);
        bool again = found && found->address == address && found->purpose == CPU_FOR_KERNEL;
        return cpu_fault(from->warp, from->lane, NULL, "freed address %#" PRIx64 "%s", address,
                         again ? " twice" : ", which did not come from malloc");
    }
    cpu_forget_released(from->warp->worker);
    return true;
}

bool cpu_call_built_in(cpu_warp *warp, cpu_built_in which, const cpu_signature *slots) {
    static bool (*const functions[])(const caller *) = {[CPU_PRINTF] = print,
                                                        [CPU_ASSERT] = fail_assertion,
                                                        [CPU_MALLOC] = allocate,
                                                        [CPU_FREE] = release};
    CPU_FOR_EACH (lane, warp->paths[0].lanes)
        if (!functions[which](&(caller){warp, lane, slots})) return false;
    return true;
}
