// Runs the C tests: `tests` on the CPU, or `tests cuda` with every array on a GPU.
#include <stdio.h>

#include "support.h"

int main(int count, char** arguments) {
    const char* device = count > 1 ? arguments[1] : "cpu";
    start_tests(device);
    test_solver();
    test_factors();
    test_tools();
    test_large();
    test_bad_arguments();
    finish_tests();
    printf("The C tests of sparsefront %s passed on %s.\n", sparsefront_version(), device);
    return 0;
}
