#include "host_table.h"
