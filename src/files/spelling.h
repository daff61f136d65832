#include "format/spelling.h"
