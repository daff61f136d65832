#ifndef PURCHASES_JOB_H
#define PURCHASES_JOB_H
#include <weir/weir.h>

/* Adds the job of purchases.sql. A mistake surfaces when the builder is used. */
void add_purchases_job(weir_builder *builder);
#endif
