#include "formats/pickle.h"

#include <stdlib.h>

#include "engine/core/memory.h"

typedef enum { OTHER, MISSING, UTF8, ESCAPED } item_kind;

typedef struct {
    item_kind kind;
    const char *start;
    int64_t length;
} item;

typedef struct {
    kl_job *job;
    const char *at, *end;
    bool is_valid, in_list;
    item last, *memo;
    int64_t memo_count;
    kl_text_column items;
    uint32_t *codes;
} scanner;

static item take(scanner *from, uint64_t length, item_kind kind)
{
    from->is_valid &= length <= (uint64_t)(from->end - from->at);
    item taken = {kind, from->at, from->is_valid ? (int64_t)length : 0};
    from->at += taken.length;
    return taken;
}

static uint64_t take_number(scanner *from, int bytes)
{
    uint64_t number = 0;
    item taken = take(from, (uint64_t)bytes, OTHER);
    memcpy(&number, taken.start, (size_t)taken.length);
    return number;
}

static item take_line(scanner *from, item_kind kind)
{
    const char *end = memchr(from->at, '\n', (size_t)(from->end - from->at));
    item line = take(from, end ? (uint64_t)(end - from->at) : UINT64_MAX, kind);
    take(from, 1, OTHER);
    return line;
}

static uint64_t take_decimal(scanner *from)
{
    item line = take_line(from, OTHER);
    return from->is_valid && line.length > 0 ? strtoull(line.start, NULL, 10) : 0;
}

/* Adds a string of pickle protocol 0, which is Latin-1 with \u and \U escapes for other characters. */
static void add_escaped(scanner *to, item text)
{
    int64_t count = 0;
    for (int64_t i = 0; i < text.length && kl_grow(to->job, &to->codes, count + 1, sizeof *to->codes); i++) {
        bool escapes = text.start[i] == '\\' && i + 1 < text.length;
        int digits = escapes && text.start[i + 1] == 'u' ? 4 : escapes && text.start[i + 1] == 'U' ? 8 : 0;
        to->codes[count++] = (unsigned char)text.start[i];
        if (digits == 0 || i + 1 + digits >= text.length) continue;
        char hex[9] = "";
        to->codes[count - 1] = (uint32_t)strtoul(memcpy(hex, text.start + i + 2, (size_t)digits), NULL, 16);
        i += 1 + digits;
    }
    kl_add_code_units(to->job, &to->items, to->codes, sizeof *to->codes, count);
}

static void push(scanner *to, item next)
{
    to->last = next;
    if (!to->in_list) return;
    to->is_valid &= next.kind != OTHER;
    if (next.kind == ESCAPED) add_escaped(to, next);
    else kl_add_code_units(to->job, &to->items, next.start, 1, next.kind == UTF8 ? next.length : 0);
}

static void memo_put(scanner *in, uint64_t place)
{
    in->is_valid &= place <= (uint64_t)in->memo_count + 1;
    if (!in->is_valid || !kl_grow(in->job, &in->memo, (int64_t)place + 1, sizeof *in->memo)) return;
    in->memo[place] = in->last;
    in->memo_count = KL_MAX(in->memo_count, (int64_t)place + 1);
}

static void memo_get(scanner *in, uint64_t place)
{
    push(in, place < (uint64_t)in->memo_count ? in->memo[place] : (item){0});
}

/* Python 2 quotes its strings. */
static item unquoted(item line)
{
    return line.length < 2 ? (item){0} : (item){UTF8, line.start + 1, line.length - 2};
}

/* The opcodes are listed in Python's pickletools. */
static void run_opcode(scanner *in, unsigned code)
{
    switch (code) {
    case 0x80: take(in, 1, OTHER); break;
    case 0x95: take(in, 8, OTHER); break;
    case '(':
    case 'a':
    case 'e':
    case 'b': break;
    case ']':
    case 'l': in->in_list = true; __attribute__((fallthrough));
    case 't': in->last = (item){0}; break;
    case 0x94: memo_put(in, (uint64_t)in->memo_count); break;
    case 'p': memo_put(in, take_decimal(in)); break;
    case 'q':
    case 'r': memo_put(in, take_number(in, code == 'q' ? 1 : 4)); break;
    case 'g': memo_get(in, take_decimal(in)); break;
    case 'h':
    case 'j': memo_get(in, take_number(in, code == 'h' ? 1 : 4)); break;
    case 0x8c:
    case 'U':
    case 'C': push(in, take(in, take_number(in, 1), UTF8)); break;
    case 'X':
    case 'T':
    case 'B': push(in, take(in, take_number(in, 4), UTF8)); break;
    case 'V': push(in, take_line(in, ESCAPED)); break;
    case 'S': push(in, unquoted(take_line(in, UTF8))); break;
    case 'I': push(in, take_line(in, UTF8)); break;
    case 'N': push(in, (item){.kind = MISSING}); break;
    case 'G':
        push(in,
             (item){.kind = isnan(kl_from_bits(__builtin_bswap64(take_number(in, 8)))) ? MISSING : OTHER});
        break;
    case 'K':
    case 'M':
    case 'J': push(in, take(in, code == 'K' ? 1 : code == 'M' ? 2 : 4, OTHER)); break;
    case 'c':
        take_line(in, OTHER);
        push(in, take_line(in, OTHER));
        break;
    case 0x85:
    case 0x86:
    case 0x87:
    case 0x88:
    case 0x89:
    case 0x93:
    case 'R': push(in, (item){0}); break;
    default: in->is_valid = false;
    }
}

kl_value *kl_unpickle_list(kl_job *job, const char *bytes, int64_t length)
{
    scanner in = {job, bytes, bytes + length, .is_valid = true};
    for (unsigned code; job->status == KL_OK && (code = (unsigned)take_number(&in, 1)) != '.' && in.is_valid;)
        run_opcode(&in, code);
    kl_value *items = kl_finish_text_column(job, &in.items);
    kl_free(in.memo);
    kl_free(in.codes);
    if (in.is_valid && in.in_list) return items;
    kl_release(items);
    return NULL;
}
