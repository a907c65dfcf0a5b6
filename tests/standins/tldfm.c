/* A stand-in for TLDFM, the DMP40's device library: the same ABI, with a mirror that tests can watch and break.
 * Each call and each change of the outputs is a line in the file that TLDFM_STANDIN_LOG names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "tldfm.h"

#define OUT_OF_RANGE ((Status)0xBFFC0905)
#define BAD_PARAMETER(n) ((Status)(0xBFFC0000 + (n)))
#define NOT_FOUND ((Status)0xBFFF0011)

uint32_t standin_units = 1, standin_first_unit, standin_held, standin_segments = 40, standin_arms = 3;
uint32_t standin_count_fails = 1, standin_compensation_stuck, standin_times;
Status standin_status; /* given by standin_function, or by all if that is empty, standin_times times */
char standin_function[64];
double standin_low = 0, standin_high = 200;
double standin_volts[43]; /* 0 V at power-up; segments, then arms */
void (*standin_moved)(void);
Session standin_session;

static Boolean compensation[2];
static Session last_session = 0x80000100; /* too large for a signed int */

static void note(const char *what, int with_volts) {
    const char *path = getenv("TLDFM_STANDIN_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log) return;
    fputs(what, log);
    for (int i = 0; with_volts && i < 43; i++) fprintf(log, " %.6f", standin_volts[i]);
    fputc('\n', log);
    fclose(log);
}

static void moved(void) {
    note("outputs", 1);
    if (standin_moved) standin_moved();
}

static void text(char *out, size_t size, const char *format, unsigned number) {
    if (!out) return;
    memset(out, 0, size); /* all of it, as the vendor may */
    snprintf(out, size, format, number);
}

static Status write_outputs(int first, int count, const double *volts) {
    for (int i = 0; i < count; i++)
        if (!(volts[i] >= standin_low && volts[i] <= standin_high)) return OUT_OF_RANGE;
    memcpy(standin_volts + first, volts, count * sizeof *volts);
    moved();
    return 0;
}

Status standin_enter(const char *function, Session session) {
    note(function, 0);
    if (session != standin_session) return BAD_HANDLE;
    if (!standin_times || (standin_function[0] && strcmp(standin_function, function))) return 0;
    standin_times--;
    return standin_status;
}

Status standin_open(const char *resource, Boolean reset, Session *session) {
    unsigned number;
    if (sscanf(resource, "USB0::0x1313::0x8016::M%8u::0::RAW", &number) != 1) return NOT_FOUND;
    if (number - 500001 - standin_first_unit >= standin_units) return NOT_FOUND;
    if (standin_held) return (Status)0xBFFF000F;
    note(resource, 0);
    if (reset) memset(standin_volts, 0, sizeof standin_volts), moved();
    compensation[0] = compensation[1] = 1;
    *session = standin_session = ++last_session;
    return 0;
}

Status TLDFM_get_device_count(Session none, uint32_t *count) {
    ENTER_WITHOUT_SESSION;
    if (none) return BAD_HANDLE;
    if (!standin_units && standin_count_fails) return NOT_FOUND;
    *count = standin_units;
    return status;
}

Status TLDFM_get_device_information(Session none, uint32_t index, char *maker, char *model, char *serial,
                                    Boolean *available, char *resource) {
    ENTER_WITHOUT_SESSION;
    if (none || index >= standin_units) return BAD_PARAMETER(none ? 1 : 2);
    text(maker, 256, "Thorlabs", 0);
    text(model, 28, standin_arms ? "DMP40-P01" : "DMH40-P01", 0);
    text(serial, 28, "M%08u", 500001 + standin_first_unit + index);
    text(resource, 256, "USB0::0x1313::0x8016::M%08u::0::RAW", 500001 + standin_first_unit + index);
    if (available) *available = standin_held ? 0 : 0x0100; /* true, in the byte that a one-byte bool misses */
    return status;
}

Status TLDFM_get_device_configuration(Session session, uint32_t *segments, double *low, double *high, double *common,
                                      uint32_t *arms, double *arm_low, double *arm_high, double *arm_common) {
    ENTER(session);
    *segments = standin_segments, *low = standin_low, *high = standin_high, *common = standin_high;
    *arms = standin_arms, *arm_low = standin_low, *arm_high = *arm_common = standin_arms ? standin_high : 0;
    return status;
}

Status TLDFM_set_segment_voltages(Session session, const double *volts) {
    ENTER(session);
    CHECK(write_outputs(0, 40, volts));
    return status;
}

Status TLDFM_set_tilt_voltages(Session session, const double *volts) {
    ENTER(session);
    if (!standin_arms) return 0x3FFC0910;
    CHECK(write_outputs(40, 3, volts));
    return status;
}

Status TLDFM_get_measured_segment_voltages(Session session, double *volts) {
    ENTER(session);
    memcpy(volts, standin_volts, 40 * sizeof *volts);
    return status;
}

Status TLDFM_enable_hysteresis_compensation(Session session, uint32_t target, Boolean on) {
    ENTER(session);
    if (target > 2) return (Status)0xBFFC0921;
    double before[43];
    memcpy(before, standin_volts, sizeof before);
    memset(standin_volts, 0, sizeof before), moved();
    memcpy(standin_volts, before, sizeof before), moved();
    for (uint32_t part = 0; part < 2; part++)
        if (!standin_compensation_stuck && (target == 2 || target == part)) compensation[part] = on;
    return status;
}

Status TLDFM_enabled_hysteresis_compensation(Session session, uint32_t target, Boolean *on) {
    ENTER(session);
    if (target > 1 || (target && !standin_arms)) return (Status)0xBFFC0922;
    *on = compensation[target];
    return status;
}

Status TLDFM_get_temperatures(Session session, double *first, double *second, double *mirror, double *electronics) {
    ENTER(session);
    *first = 41.5, *second = 42.5, *mirror = 29.2, *electronics = 35.0;
    return status;
}

Status TLDFM_get_monitor_voltage(Session session, double *volts) {
    ENTER(session);
    *volts = standin_high + 12;
    return status;
}

Status TLDFM_self_test(Session session, int16_t *result, char *message) {
    ENTER(session);
    *result = 0;
    text(message, 256, "passed", 0);
    return status;
}

Status TLDFM_revision_query(Session session, char *driver, char *firmware) {
    ENTER(session);
    text(driver, 256, "stand-in", 0);
    text(firmware, 256, "1.0", 0);
    return status;
}

Status TLDFM_error_message(Session session, Status code, char *message) {
    text(message, 512, "TLDFM's text for %X", code);
    return 0;
}

Status TLDFM_reset(Session session) {
    ENTER(session);
    memset(standin_volts, 0, sizeof standin_volts), moved();
    return status;
}
