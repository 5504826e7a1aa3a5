/* The Worldkeep module ABI, version 1, for freestanding C11 on wasm32. docs/abi.md specifies it.
 *
 * A module defines the worldkeep_* functions and calls the wk_* ones. Each worker runs its own
 * instance, and a call may run twice, so keep no state outside tables. */
#ifndef WORLDKEEP_H
#define WORLDKEEP_H

#include <stddef.h>
#include <stdint.h>

#define WK_IMPORT(name) __attribute__((import_module("worldkeep"), import_name(#name)))
#define WK_EXPORT(name) __attribute__((export_name(#name)))

/* An operation's answer: WK_REFUSED, with the reason waiting for wk_take, or else a number. */
typedef int64_t wk_status;
#define WK_REFUSED ((wk_status)-1)

/* An answer with rows. If their bytes exceed the room given, they wait for wk_take. */
#define WK_ROWS(status) ((uint32_t)((status) >> 32))
#define WK_BYTES(status) ((uint32_t)(status))

#define WK_WHOLE_ROW UINT32_MAX

enum { WK_DEBUG, WK_INFO, WK_WARN, WK_ERROR };
enum { WK_ALL, WK_EQUAL, WK_RANGE, WK_WITHIN, WK_NEAREST };
enum { WK_UNBOUNDED, WK_INCLUDED, WK_EXCLUDED };

typedef struct {
    uint8_t sender[16];
    uint64_t connection;
    int64_t time_us;
    uint64_t seed;
    uint32_t reducer;
    size_t args_len;
    uint8_t args[];
} wk_call;

typedef struct {
    uint32_t kind;
    const void *key;
    size_t len;
} wk_bound;

typedef struct {
    uint32_t kind;
    union {
        struct {
            const void *row;
            size_t len;
        } equal;
        struct {
            uint32_t index, descending;
            wk_bound lower, upper;
        } range;
        struct {
            uint32_t space_low, space_high;
            float x, y, radius;
        } circle;
    };
} wk_selection;

typedef struct {
    uint16_t leaf, write;
} wk_column;

typedef struct {
    void *values;
    size_t len;
    uint32_t write;
} wk_slice;

typedef struct {
    const void *parameter;
    size_t parameter_len;
    size_t column_count;
    wk_slice columns[];
} wk_page;

_Static_assert(sizeof(wk_call) == 48 && sizeof(wk_selection) == 36 && sizeof(wk_page) == 12,
               "build with --target=wasm32");

/* Runs once in each instance, before anything else. */
WK_EXPORT(worldkeep_start_v1) void worldkeep_start_v1(void);
/* Passes the schema's JSON to wk_reply. */
WK_EXPORT(worldkeep_describe) void worldkeep_describe(void);
/* Gives the engine len bytes to put calls and pages in, until it asks again. NULL if it cannot. */
WK_EXPORT(worldkeep_reserve) void *worldkeep_reserve(size_t len);
/* Runs a reducer. Returns 0 to commit, or passes a reason to wk_reply and returns 1. */
WK_EXPORT(worldkeep_call) uint32_t worldkeep_call(const wk_call *call);
/* Runs a sweep's kernel on one page, in another instance. Needed only with wk_sweep. */
WK_EXPORT(worldkeep_kernel) void worldkeep_kernel(uint32_t kernel, const wk_page *page);

WK_IMPORT(wk_get)
wk_status wk_get(uint32_t table, uint32_t index, const void *key, size_t key_len, uint32_t column,
                 void *out, size_t room);
WK_IMPORT(wk_insert)
wk_status wk_insert(uint32_t table, void *row, size_t len);
WK_IMPORT(wk_update)
wk_status wk_update(uint32_t table, uint32_t index, const void *row, size_t len);
WK_IMPORT(wk_set)
wk_status wk_set(uint32_t table, uint32_t index, const void *key, size_t key_len, uint32_t column,
                 const void *value, size_t len);
WK_IMPORT(wk_delete)
wk_status wk_delete(uint32_t table, uint32_t index, const void *key, size_t key_len);
WK_IMPORT(wk_select)
wk_status wk_select(uint32_t table, const wk_selection *selection, uint32_t limit, void *out,
                    size_t room);
WK_IMPORT(wk_delete_where)
wk_status wk_delete_where(uint32_t table, const wk_selection *selection, uint32_t limit);
WK_IMPORT(wk_count)
wk_status wk_count(uint32_t table);
WK_IMPORT(wk_sweep)
wk_status wk_sweep(uint32_t table, const wk_column *columns, size_t count, uint32_t kernel,
                   const void *parameter, size_t len);
WK_IMPORT(wk_schedule)
wk_status wk_schedule(uint32_t reducer, const void *args, size_t len, int64_t due_us,
                      uint32_t repeats, int64_t period_us);
WK_IMPORT(wk_cancel)
wk_status wk_cancel(uint64_t timer);
WK_IMPORT(wk_read_previous)
wk_status wk_read_previous(const char *table, size_t table_len, const char *row_type,
                           size_t type_len, uint32_t *cursor, uint32_t limit, void *out,
                           size_t room);
WK_IMPORT(wk_log)
void wk_log(uint32_t level, const char *text, size_t len);
WK_IMPORT(wk_begin_span)
uint32_t wk_begin_span(void);
WK_IMPORT(wk_end_span)
void wk_end_span(uint32_t span, const char *name, size_t len);
WK_IMPORT(wk_take)
size_t wk_take(void *out, size_t room);
WK_IMPORT(wk_reply)
void wk_reply(const char *text, size_t len);
WK_IMPORT(wk_panic)
_Noreturn void wk_panic(const char *text, size_t len, const char *place, size_t place_len);

#endif
