#include "cpu/table.h"

#include <stdlib.h>
#include <string.h>

static uint64_t hash(cpu_text text, uint64_t number) {
    const uint64_t multiplier = 0x9e3779b97f4a7c15U;
    uint64_t state = (number ^ number >> 32) * multiplier;
    for (size_t i = 0; i < text.length; i++)
        state = (state ^ (unsigned char)text.start[i]) * multiplier;
    return state >> 32;
}

/* The entry with this key, or the empty one where it belongs. */
static cpu_entry *probe(const cpu_table *table, cpu_text text, uint64_t number) {
    for (uint64_t position = hash(text, number);; position++) {
        cpu_entry *entry = &table->entries[position & (table->capacity - 1)];
        if (!entry->filled || (entry->number == number && entry->text.length == text.length &&
                               memcmp(entry->text.start, text.start, text.length) == 0))
            return entry;
    }
}

static bool grow(cpu_table *table) {
    cpu_table larger = {NULL, table->count, table->capacity ? 2 * table->capacity : 64};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        const cpu_entry *entry = &table->entries[i];
        if (entry->filled) *probe(&larger, entry->text, entry->number) = *entry;
    }
    free(table->entries);
    *table = larger;
    return true;
}

cpu_entry *cpu_table_find(const cpu_table *table, cpu_text text, uint64_t number) {
    if (table->count == 0) return NULL;
    cpu_entry *entry = probe(table, text, number);
    return entry->filled ? entry : NULL;
}

cpu_entry *cpu_table_enter(cpu_table *table, cpu_text text, uint64_t number) {
    if (2 * table->count >= table->capacity && !grow(table)) return NULL;
    cpu_entry *entry = probe(table, text, number);
    if (!entry->filled) {
        *entry = (cpu_entry){.text = text, .number = number, .filled = true};
        table->count++;
    }
    return entry;
}

void cpu_table_clear(cpu_table *table) {
    free(table->entries);
    *table = (cpu_table){0};
}
