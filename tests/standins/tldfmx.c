/* A stand-in for TLDFMX, which opens TLDFM and computes patterns. It links to the first library, as the vendor's does. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include "tldfm.h"

/* For Z4 to Z15: m, then the gain of each ring, from a fit to the patterns that a DMH40 logged. */
static const double MODES[12][4] = {
    {-2, 0.317, -0.300, -1.131}, {0, 0.500, 0.500, 0.500},  {2, 0.280, -0.268, -1.137}, {-3, 0.019, 0.048, -0.956},
    {-1, 0.255, 0.621, 0.029},   {1, 0.240, 0.633, 0.042},  {3, -0.003, 0.038, -0.990}, {-4, 0.002, 0.030, -1.324},
    {-2, 0.119, 0.502, -0.694},  {0, -0.407, 0.613, 0.047}, {2, 0.087, 0.518, -0.704},  {4, 0.000, 0.059, -1.324},
};

uint32_t standin_relax_steps = 80;
static int32_t remaining_steps;
static Boolean range_check;

static double volts(double swing) { return standin_low + (standin_high - standin_low) * (1 + swing) / 2; }

Status TLDFMX_init(const char *resource, Boolean id_query, Boolean reset, Session *session) {
    ENTER_WITHOUT_SESSION;
    CHECK(standin_open(resource, reset, session));
    range_check = 1;
    return status;
}

Status TLDFMX_close(Session session) {
    ENTER(session);
    standin_session = 0;
    return status;
}

Status TLDFMX_set_pattern_range_check(Session session, Boolean on) {
    ENTER(session);
    range_check = on;
    return status;
}

Status TLDFMX_calculate_zernike_pattern(Session session, uint32_t flags, const double *amplitudes, double *pattern) {
    ENTER(session);
    for (int segment = 0; segment < 40; segment++) {
        int ring = (segment + 8) / 16, count = ring ? 16 : 8, place = ring ? (segment - 8) % 16 : segment;
        double angle = -(place + 0.5) * 2 * M_PI / count, swing = 0;
        for (int mode = 0; mode < 12; mode++) {
            double m = MODES[mode][0];
            if (fabs(amplitudes[mode]) > 1) return (Status)0xBFFC0A08;
            if (flags >> mode & 1)
                swing += amplitudes[mode] * MODES[mode][1 + ring] * (m < 0 ? sin(-m * angle) : cos(m * angle));
        }
        pattern[segment] = volts(range_check ? fmax(-1, fmin(1, swing)) : swing);
    }
    return status;
}

Status TLDFMX_relax(Session session, uint32_t part, Boolean first, Boolean reload, double *segments, double *arms,
                    int32_t *remaining) {
    ENTER(session);
    if (part > 2 || reload) return (Status)0xBFFC0A02;
    if (!first && !remaining_steps) return (Status)0xBFFC0A03;
    *remaining = remaining_steps = (first ? standin_relax_steps : remaining_steps) - 1;
    double level = volts((remaining_steps % 2 ? 1.0 : -1.0) * remaining_steps / (standin_relax_steps - 1));
    for (int i = 0; part != 1 && i < 40; i++) segments[i] = level;
    for (int i = 0; part != 0 && i < 3; i++) arms[i] = level;
    return status;
}

Status TLDFMX_error_message(Session session, Status code, char *message) {
    snprintf(message, 512, "TLDFMX's text for %X", code);
    return 0;
}
