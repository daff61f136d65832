#include "sql/syntax/tree.h"

weir_ast *weir_ast_new(weir_sql_context *cx, weir_ast_kind kind, weir_span span) {
    weir_ast *ast = WEIR_NEW(cx, weir_ast, 1);
    *ast = (weir_ast){.kind = kind, .depth = 1, .span = span};
    return ast;
}

void weir_ast_add(weir_sql_context *cx, weir_ast *ast, weir_ast *arg) {
    WEIR_APPEND(cx, weir_ast *, ast->args, ast->arg_count, arg);
    if (arg->depth >= ast->depth) ast->depth = arg->depth + 1;
}

weir_ast *weir_ast_shell(weir_sql_context *cx, const weir_ast *ast) {
    weir_ast *copy = WEIR_NEW(cx, weir_ast, 1);
    *copy = *ast;
    copy->args = NULL;
    copy->arg_count = 0;
    copy->depth = 1;
    return copy;
}

weir_ast *weir_ast_cast(weir_sql_context *cx, weir_ast *arg, const weir_type *type) {
    weir_ast *cast = weir_ast_new(cx, WEIR_AST_CAST, arg->span);
    cast->type = type;
    weir_ast_add(cx, cast, arg);
    return cast;
}

const char *weir_ast_operator(weir_ast_kind kind) {
    static const char *const operators[WEIR_AST_STAR + 1] = {[WEIR_AST_AND] = "AND",
                                                             [WEIR_AST_OR] = "OR",
                                                             [WEIR_AST_ADD] = "+",
                                                             [WEIR_AST_SUBTRACT] = "-",
                                                             [WEIR_AST_MULTIPLY] = "*",
                                                             [WEIR_AST_DIVIDE] = "/",
                                                             [WEIR_AST_MODULO] = "%",
                                                             [WEIR_AST_EQUAL] = "=",
                                                             [WEIR_AST_NOT_EQUAL] = "<>",
                                                             [WEIR_AST_LESS] = "<",
                                                             [WEIR_AST_LESS_EQUAL] = "<=",
                                                             [WEIR_AST_GREATER] = ">",
                                                             [WEIR_AST_GREATER_EQUAL] = ">=",
                                                             [WEIR_AST_DISTINCT] =
                                                                 "IS DISTINCT FROM",
                                                             [WEIR_AST_LIKE] = "LIKE"};
    return operators[kind];
}

static bool same_text(const char *a, const char *b) {
    return a && b ? weir_same(a, b) : a == b;
}

bool weir_ast_equal(const weir_ast *a, const weir_ast *b) {
    if (a->kind != b->kind || a->integer != b->integer || a->arg_count != b->arg_count)
        return false;
    if (a->kind == WEIR_AST_REF || a->kind == WEIR_AST_INTEGER || a->kind == WEIR_AST_UNIT)
        return true;
    if (!same_text(a->text, b->text)) return false;
    if (a->kind == WEIR_AST_CAST && !weir_type_equal(a->type, b->type)) return false;
    for (size_t i = 0; i < a->arg_count; i++) {
        if (a->kind == WEIR_AST_STRUCT && !weir_same(a->names[i], b->names[i])) return false;
        if (!weir_ast_equal(a->args[i], b->args[i])) return false;
    }
    return true;
}

static void print_operand(weir_text *out, const char *before, const weir_ast *ast) {
    bool brackets = ast->kind >= WEIR_AST_NEGATE && ast->kind <= WEIR_AST_LIKE;
    weir_text_add_string(out, before);
    if (brackets) weir_text_add_byte(out, '(');
    weir_ast_print(out, ast);
    if (brackets) weir_text_add_byte(out, ')');
}

static void print_list(weir_text *out, const char *opener, const weir_ast *ast, size_t first,
                       const char *closer) {
    weir_text_add_string(out, opener);
    for (size_t i = first; i < ast->arg_count; i++) {
        if (i > first)
            weir_text_add_string(out, ast->kind == WEIR_AST_MAP && i % 2 ? " := " : ", ");
        if (ast->kind == WEIR_AST_STRUCT) {
            weir_text_add_string(out, ast->names[i]);
            weir_text_add_string(out, " := ");
        }
        weir_ast_print(out, ast->args[i]);
    }
    weir_text_add_string(out, closer);
}

static void print_case(weir_text *out, const weir_ast *ast) {
    weir_text_add_string(out, "CASE");
    size_t i = 0;
    if (ast->kind == WEIR_AST_CASE_OF) print_operand(out, " ", ast->args[i++]);
    for (; i + 1 < ast->arg_count; i += 2) {
        print_operand(out, " WHEN ", ast->args[i]);
        print_operand(out, " THEN ", ast->args[i + 1]);
    }
    if (i < ast->arg_count) print_operand(out, " ELSE ", ast->args[i]);
    weir_text_add_string(out, " END");
}

static void print_leaf(weir_text *out, const weir_ast *ast) {
    if (ast->kind == WEIR_AST_NULL) {
        weir_text_add_string(out, "NULL");
    } else if (ast->kind == WEIR_AST_BOOLEAN) {
        weir_text_add_string(out, ast->integer ? "TRUE" : "FALSE");
    } else if (ast->kind == WEIR_AST_STRING) {
        weir_text_add_byte(out, '\'');
        for (const char *c = ast->text; *c; c++) {
            if (*c == '\'') weir_text_add_byte(out, *c);
            weir_text_add_byte(out, *c);
        }
        weir_text_add_byte(out, '\'');
    } else {
        weir_text_add_string(out, ast->text ? ast->text : "*");
    }
}

/* An expression that starts with its first argument. */
static void print_infix(weir_text *out, const weir_ast *ast) {
    print_operand(out, "", ast->args[0]);
    switch (ast->kind) {
    case WEIR_AST_IS_NULL: weir_text_add_string(out, " IS NULL"); break;
    case WEIR_AST_IN: print_list(out, " IN (", ast, 1, ")"); break;
    case WEIR_AST_SUBSCRIPT: print_list(out, "[", ast, 1, "]"); break;
    case WEIR_AST_BETWEEN:
        print_operand(out, " BETWEEN ", ast->args[1]);
        print_operand(out, " AND ", ast->args[2]);
        break;
    case WEIR_AST_FIELD:
    case WEIR_AST_STAR:
        weir_text_add_string(out, "->");
        print_leaf(out, ast);
        break;
    default:
        weir_text_add_byte(out, ' ');
        weir_text_add_string(out, weir_ast_operator(ast->kind));
        print_operand(out, " ", ast->args[1]);
        if (ast->arg_count > 2) print_operand(out, " ESCAPE ", ast->args[2]);
    }
}

void weir_ast_print(weir_text *out, const weir_ast *ast) {
    switch (ast->kind) {
    case WEIR_AST_NEGATE: print_operand(out, "-", ast->args[0]); break;
    case WEIR_AST_PLUS: print_operand(out, "+", ast->args[0]); break;
    case WEIR_AST_NOT: print_operand(out, "NOT ", ast->args[0]); break;
    case WEIR_AST_CASE:
    case WEIR_AST_CASE_OF: print_case(out, ast); break;
    case WEIR_AST_ARRAY: print_list(out, "ARRAY[", ast, 0, "]"); break;
    case WEIR_AST_MAP: print_list(out, "MAP(", ast, 0, ")"); break;
    case WEIR_AST_STRUCT: print_list(out, "STRUCT(", ast, 0, ")"); break;
    case WEIR_AST_CALL:
        weir_text_add_string(out, ast->text);
        print_list(out, "(", ast, 0, ")");
        break;
    case WEIR_AST_CAST:
        print_list(out, "CAST(", ast, 0, " AS ");
        weir_type_print(out, ast->type);
        weir_text_add_byte(out, ')');
        break;
    default: (ast->arg_count ? print_infix : print_leaf)(out, ast);
    }
}

const char *weir_ast_text(weir_sql_context *cx, const weir_ast *ast) {
    weir_text text = weir_text_on(&cx->scratch);
    weir_ast_print(&text, ast);
    return weir_keep_text(cx, &text);
}
