/* A hash table from a text and a number to a pointer or an index. A zeroed table is empty. */
#ifndef GK_CPU_TABLE_H
#define GK_CPU_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Not terminated, and not owned. */
typedef struct {
    const char *start;
    size_t length;
} cpu_text;

#define CPU_TEXT(literal) ((cpu_text){literal, sizeof(literal) - 1})

typedef struct {
    cpu_text text;
    uint64_t number;
    bool filled;
    union {
        void *pointer;
        size_t index;
    };
} cpu_entry;

typedef struct {
    cpu_entry *entries;
    size_t count, capacity;
} cpu_table;

/* NULL if absent. An entry moves when another is added. */
cpu_entry *cpu_table_find(const cpu_table *table, cpu_text text, uint64_t number);
/* Adds a zeroed entry if there is none. NULL if out of memory. */
cpu_entry *cpu_table_enter(cpu_table *table, cpu_text text, uint64_t number);
void cpu_table_clear(cpu_table *table);

#endif
