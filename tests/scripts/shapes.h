/* The shapes of script for which the engine is known to give more than one answer. Seeds avoid them
 * unless asked. Once the engine is right for a shape, delete it from shapes.c. */
#ifndef WEIR_SCRIPTS_SHAPES_H
#define WEIR_SCRIPTS_SHAPES_H
#include "example.h"

typedef struct shape {
    const char *name;
    bool (*is_in)(const example *e, const script *s, const relation *r);
} shape;
extern const shape weir_shapes[];
extern const size_t weir_shape_count;

/* A bit for each of weir_shapes that some statement has. It does not look at the rows. */
uint32_t weir_shapes_of(const example *e, const script *s);
#endif
