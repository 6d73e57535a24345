#include "lib/plan/problem.h"

static void problem_free(gpointer data)
{
    Problem *problem = data;
    g_free(problem->setting);
    g_free(problem->message);
    g_free(problem);
}

GPtrArray *problems_new(void)
{
    return g_ptr_array_new_with_free_func(problem_free);
}

Problem *problems_add(GPtrArray *problems, const char *setting, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Problem *problem = g_new(Problem, 1);
    *problem = (Problem){g_strdup(setting), g_strdup_vprintf(format, arguments), .is_fatal = true};
    va_end(arguments);
    g_ptr_array_add(problems, problem);
    return problem;
}

bool problems_are_fatal(const GPtrArray *problems)
{
    for (guint i = 0; i < problems->len; i++)
        if (((const Problem *)problems->pdata[i])->is_fatal)
            return true;
    return false;
}
