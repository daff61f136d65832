/* All of libweir. SQL is a library of its own: see weir/sql.h. */
#ifndef WEIR_WEIR_H
#define WEIR_WEIR_H
#include <weir/aggregate.h>
#include <weir/app.h>
#include <weir/base.h>
#include <weir/builder.h>
#include <weir/cluster.h>
#include <weir/driver.h>
#include <weir/join.h>
#include <weir/ledger.h>
#include <weir/processor.h>
#include <weir/query.h>
#include <weir/stream.h>
#include <weir/table.h>
#endif
