/* A whole module in C: players earn points, and the owner can divide every score.
 *
 *   clang --target=wasm32 -O2 -ffreestanding -nostdlib -mbulk-memory \
 *       -Wl,--no-entry -Wl,--stack-first scores.c -o scores.wasm */
#include "worldkeep.h"

#define JSON(...) #__VA_ARGS__
#define TEXT(literal) literal, sizeof literal - 1

static const char schema[] = JSON({
    "tables": [{
        "name": "score",
        "public": true,
        "columns": [{"name": "player", "type": "identity"}, {"name": "points", "type": "u32"}],
        "indexes": [{"name": "player", "kind": "primary", "columns": [0]}]
    }],
    "reducers": [
        {"name": "earn", "params": [{"name": "points", "type": "u32"}]},
        {"name": "divide", "params": [{"name": "by", "type": "u32"}], "access": "owner"}
    ]
});

/* Positions in the schema. */
enum { SCORE };
enum { BY_PLAYER };
enum { PLAYER, POINTS };
enum { EARN, DIVIDE };

/* A row is encoded with no padding. */
typedef struct __attribute__((packed)) {
    uint8_t player[16];
    uint32_t points;
} score;

static uint32_t refuse(const char *why, size_t len) {
    wk_reply(why, len);
    return 1;
}

/* Commits, or passes on the engine's refusal. */
static uint32_t finish(wk_status status) {
    if (status != WK_REFUSED) return 0;
    char why[256];
    size_t len = wk_take(why, sizeof why);
    return refuse(why, len < sizeof why ? len : sizeof why);
}

static uint32_t earn(const wk_call *call, uint32_t points) {
    score row;
    wk_status found = wk_get(SCORE, BY_PLAYER, call->sender, 16, WK_WHOLE_ROW, &row, sizeof row);
    if (found == WK_REFUSED) return finish(found);
    if (WK_ROWS(found) == 0) {
        __builtin_memcpy(row.player, call->sender, 16);
        row.points = points;
        wk_log(WK_INFO, TEXT("a new player"));
        return finish(wk_insert(SCORE, &row, sizeof row));
    }
    if (points > UINT32_MAX - row.points) return refuse(TEXT("the score would overflow"));
    row.points += points;
    return finish(wk_update(SCORE, BY_PLAYER, &row, sizeof row));
}

static uint32_t divide(uint32_t by) {
    wk_column points = {.leaf = POINTS, .write = 1};
    return finish(wk_sweep(SCORE, &points, 1, DIVIDE, &by, sizeof by));
}

void worldkeep_kernel(uint32_t kernel, const wk_page *page) {
    if (kernel != DIVIDE) wk_panic(TEXT("no such kernel"), TEXT(__FILE__));
    uint32_t by = *(const uint32_t *)page->parameter;
    uint32_t *points = page->columns[0].values;
    for (size_t row = 0; row < page->columns[0].len / sizeof *points; row++) points[row] /= by;
}

uint32_t worldkeep_call(const wk_call *call) {
    uint32_t argument;
    if (call->args_len != sizeof argument) return refuse(TEXT("the arguments must be one u32"));
    __builtin_memcpy(&argument, call->args, sizeof argument);
    return call->reducer == EARN ? earn(call, argument) : divide(argument);
}

void worldkeep_start_v1(void) {}

void worldkeep_describe(void) { wk_reply(TEXT(schema)); }

void *worldkeep_reserve(size_t len) {
    static uint8_t inbox[1 << 16];
    return len <= sizeof inbox ? inbox : NULL;
}
