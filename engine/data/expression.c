/* A precedence-climbing parser. */
#include "engine/data/expression.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/core/small_string.h"
#include "engine/core/suggestion.h"

typedef enum { DISJUNCTION, CONJUNCTION, NEGATION, COMPARISON, SUM, PRODUCT, SIGN, POWER } precedence;

typedef struct {
    const char *text;
    precedence level;
    kl_opcode opcode;
} infix;

/* Where one sign begins another, the longer comes first. */
static const infix infixes[] = {
    {"or", DISJUNCTION, KL_OP_OR},     {"and", CONJUNCTION, KL_OP_AND},   {"==", COMPARISON, KL_OP_EQUAL},
    {"!=", COMPARISON, KL_OP_UNEQUAL}, {"<=", COMPARISON, KL_OP_AT_MOST}, {">=", COMPARISON, KL_OP_AT_LEAST},
    {"<", COMPARISON, KL_OP_BELOW},    {">", COMPARISON, KL_OP_ABOVE},    {"+", SUM, KL_OP_ADD},
    {"-", SUM, KL_OP_SUBTRACT},        {"**", POWER, KL_OP_POWER},        {"^", POWER, KL_OP_POWER},
    {"*", PRODUCT, KL_OP_MULTIPLY},    {"/", PRODUCT, KL_OP_DIVIDE},      {"%", PRODUCT, KL_OP_REMAINDER}};

typedef struct {
    const char *name;
    int arity;        /* a date's second argument is optional */
    kl_opcode opcode; /* or 0, for a reduction or a date */
    kl_reduction reduction;
    bool is_date;
} function;

static const function functions[] = {
    {"abs", 1, .opcode = KL_OP_ABS},         {"sqrt", 1, .opcode = KL_OP_SQRT},
    {"exp", 1, .opcode = KL_OP_EXP},         {"log", 1, .opcode = KL_OP_LOG},
    {"log1p", 1, .opcode = KL_OP_LOG1P},     {"log2", 1, .opcode = KL_OP_LOG2},
    {"log10", 1, .opcode = KL_OP_LOG10},     {"floor", 1, .opcode = KL_OP_FLOOR},
    {"round", 1, .opcode = KL_OP_ROUND},     {"min", 2, .opcode = KL_OP_MIN},
    {"max", 2, .opcode = KL_OP_MAX},         {"clip", 3, .opcode = KL_OP_CLIP},
    {"if", 3, .opcode = KL_OP_IF},           {"missing", 1, .opcode = KL_OP_MISSING},
    {"fill", 2, .opcode = KL_OP_FILL},       {"sum", 1, .reduction = KL_SUM},
    {"mean", 1, .reduction = KL_MEAN},       {"median", 1, .reduction = KL_MEDIAN},
    {"std", 1, .reduction = KL_STD},         {"rowsum", 1, .reduction = KL_ROWSUM},
    {"rownorm", 1, .reduction = KL_ROWNORM}, {"date", 2, .is_date = true},
    {"year", 1, .opcode = KL_OP_YEAR},       {"month", 1, .opcode = KL_OP_MONTH},
    {"day", 1, .opcode = KL_OP_DAY},         {"hour", 1, .opcode = KL_OP_HOUR},
    {"weekday", 1, .opcode = KL_OP_WEEKDAY}};

const char *kl_function_name(int index)
{
    return index < KL_LENGTH(functions) ? functions[index].name : NULL;
}

typedef struct {
    kl_arena *arena;
    const char *text, *at;
    int depth, nodes;
} parser;

void kl_point_to(kl_job *job, const char *text, const char *place)
{
    int64_t characters = 1;
    for (const char *at = text; at < place; at++) characters += (*at & 0xc0) != 0x80;
    if (!*place) kl_explain(job, "at the end of the expression: ");
    else
        kl_explain(job, "at character %ld, \"%s\": ", characters,
                   kl_excerpt(place, (int64_t)strlen(place)).text);
}

__attribute__((format(printf, 3, 4))) static kl_node *refuse(const parser *in, const char *place,
                                                             const char *format, ...)
{
    kl_job *job = in->arena->job;
    if (job->status != KL_OK) return NULL;
    char message[KL_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    kl_fail(job, KL_INVALID, "%s", message);
    kl_point_to(job, in->text, place);
    return NULL;
}

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

static void skip_spaces(parser *in)
{
    in->at += strspn(in->at, " \t\r\n");
}

static bool comes_next(parser *in, const char *token)
{
    skip_spaces(in);
    return strncmp(in->at, token, strlen(token)) == 0 &&
           !(is_in_word(*token) && is_in_word(in->at[strlen(token)]));
}

static bool take(parser *in, const char *token)
{
    if (!comes_next(in, token)) return false;
    in->at += strlen(token);
    return true;
}

static kl_node *new_node(parser *in, kl_node_kind kind, const char *place)
{
    if (++in->nodes > KL_MAX_NODES)
        return refuse(in, place, "an expression can have %d parts at most. Work it out in steps",
                      KL_MAX_NODES);
    kl_node *node = kl_arena_alloc(in->arena, 1, sizeof *node);
    if (node) *node = (kl_node){kind, .place = place};
    return node;
}

static kl_node *operation(parser *in, const char *place, kl_opcode opcode, kl_node *first, kl_node *second)
{
    kl_node *node = new_node(in, KL_OPERATION_NODE, place);
    if (!node) return NULL;
    const bool is_square = opcode == KL_OP_POWER && second->kind == KL_NUMBER_NODE && second->number == 2;
    node->opcode = is_square ? KL_OP_SQUARE : opcode;
    node->children[node->child_count++] = first;
    if (second && !is_square) node->children[node->child_count++] = second;
    return node;
}

static kl_node *parse(parser *in, precedence least);

static kl_node *parse_number(parser *in)
{
    kl_node *node = new_node(in, KL_NUMBER_NODE, in->at);
    if (!node) return NULL;
    char *end;
    errno = 0;
    node->integer = strtoull(in->at, &end, 10);
    const char *end_of_digits = errno ? NULL : end;
    node->number = strtod(in->at, &end);
    node->is_integer = end == end_of_digits;
    in->at = end;
    return is_in_word(*end) || *end == '.'
               ? refuse(in, node->place, "this is not a number. To multiply, write *")
               : node;
}

/* Appends what lies between two of the quote that comes next. A doubled quote stands for one. */
static char *take_quoted(parser *in, char *to)
{
    const char *opening = in->at++;
    for (; *in->at; in->at++) {
        if (*in->at == *opening && *++in->at != *opening) return to;
        *to++ = *in->at;
    }
    refuse(in, opening, "this quote is not closed");
    return to;
}

/* A name is words, or texts in backquotes, with dots between. */
static kl_node *parse_text_or_name(parser *in, kl_node_kind kind)
{
    kl_node *node = new_node(in, kind, in->at);
    char *end = kl_arena_alloc(in->arena, (int64_t)strlen(in->at) + 1, 1);
    if (!end) return NULL;
    node->text = end;
    if (kind == KL_TEXT_NODE) take_quoted(in, end);
    while (kind == KL_NAME_NODE) {
        if (*in->at == '`') end = take_quoted(in, end);
        else
            while (is_in_word(*in->at)) *end++ = *in->at++;
        if (*in->at != '.') break;
        *end++ = *in->at++;
    }
    return node;
}

static kl_node *parse_call(parser *in, kl_node *node)
{
    kl_suggestion nearest = {.misspelt = node->text};
    const function *called = NULL;
    for (const function *each = functions; each < functions + KL_LENGTH(functions); each++) {
        kl_consider(&nearest, each->name);
        if (strcmp(each->name, node->text) == 0) called = each;
    }
    if (!called)
        return refuse(in, node->place, "there is no function called %s.%s For a list, see help expressions",
                      kl_excerpt(node->text, (int64_t)strlen(node->text)).text, nearest.text);
    node->kind = called->opcode ? KL_OPERATION_NODE : called->is_date ? KL_DATE_NODE : KL_REDUCTION_NODE;
    node->opcode = called->opcode;
    node->reduction = called->reduction;
    while (node->child_count < called->arity && !comes_next(in, ")") &&
           (node->child_count == 0 || take(in, ",")))
        node->children[node->child_count++] = parse(in, DISJUNCTION);
    if (comes_next(in, ",") || (comes_next(in, ")") && node->child_count < called->arity - called->is_date))
        return refuse(in, node->place, "%s takes %s%d argument%s", called->name,
                      called->is_date ? "1 or " : "", called->arity, called->arity > 1 ? "s" : "");
    return take(in, ")") ? node : refuse(in, in->at, "a ) must close %s(", called->name);
}

/* A negative number is one node, so that a whole one stays exact. */
static kl_node *negated(parser *in, const char *place, kl_node *node)
{
    if (!node || node->kind != KL_NUMBER_NODE) return operation(in, place, KL_OP_NEGATE, node, NULL);
    node->number = -node->number;
    node->integer = -node->integer;
    return node;
}

static kl_node *parse_operand(parser *in, precedence least)
{
    skip_spaces(in);
    const char *place = in->at;
    if (least <= NEGATION && take(in, "not"))
        return operation(in, place, KL_OP_NOT, parse(in, NEGATION), NULL);
    if (take(in, "-")) return negated(in, place, parse(in, SIGN));
    if (take(in, "+")) return parse(in, SIGN);
    if (take(in, "(")) {
        kl_node *inner = parse(in, DISJUNCTION);
        return take(in, ")") ? inner
                             : refuse(in, *in->at ? in->at : place,
                                      *in->at ? "a ) or an operator must come here" : "this ( is not closed");
    }
    if (isdigit((unsigned char)place[*place == '.'])) return parse_number(in);
    if (*place == '\'' || *place == '"') return parse_text_or_name(in, KL_TEXT_NODE);
    if ((*place != '`' && !is_in_word(*place)) || comes_next(in, "and") || comes_next(in, "or") ||
        comes_next(in, "not"))
        return refuse(in, place, "a number, a name or a ( must come here");
    kl_node *name = parse_text_or_name(in, KL_NAME_NODE);
    return name && take(in, "(") ? parse_call(in, name) : name;
}

static const infix *next_infix(parser *in)
{
    for (const infix *each = infixes; each < infixes + KL_LENGTH(infixes); each++)
        if (comes_next(in, each->text)) return each;
    return NULL;
}

/* Parses an operand, and every operator after it that binds at least as tightly as `least`. */
static kl_node *parse(parser *in, precedence least)
{
    if (in->depth == KL_MAX_NESTING)
        return refuse(in, in->at, "an expression can nest %d deep at most", KL_MAX_NESTING);
    in->depth++;
    kl_node *left = parse_operand(in, least), *compared = NULL;
    for (const infix *sign;
         in->arena->job->status == KL_OK && (sign = next_infix(in)) && sign->level >= least;) {
        const char *place = in->at;
        in->at += strlen(sign->text);
        kl_node *right = parse(in, sign->level == POWER ? SIGN : sign->level + 1);
        if (sign->level == COMPARISON && compared) /* a < b < c is a < b and b < c */
            left = operation(in, place, KL_OP_AND, left, operation(in, place, sign->opcode, compared, right));
        else left = operation(in, place, sign->opcode, left, right);
        compared = sign->level == COMPARISON ? right : NULL;
    }
    in->depth--;
    return in->arena->job->status == KL_OK ? left : NULL;
}

kl_node *kl_parse_expression(kl_arena *arena, const char *text)
{
    parser in = {arena, text, .at = text};
    kl_node *tree = parse(&in, DISJUNCTION);
    if (!tree || !*in.at) return tree;
    return refuse(
        &in, in.at, "%s",
        *in.at == ')'           ? "this ) has no ("
        : *in.at == '='         ? "to compare, write =="
        : strchr("&|!", *in.at) ? "write and, or and not in words"
        : is_in_word(*in.at)
            ? "an operator must come here. Put a name with spaces in backquotes, and text in single quotes"
            : "an operator must come here");
}
