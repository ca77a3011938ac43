#include "app/program.h"

int main(int count, char **words)
{
    return (int)run_program(count, words, NULL);
}
