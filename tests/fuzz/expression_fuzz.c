/* Compiles and evaluates expressions, which also reaches date patterns, zones and casts. */
#include "unit/sql/calculator.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static calculator calc;
    calculate(&calc, weir_bytes_of(data, size), true);
    calculator_release(&calc);
    return 0;
}
