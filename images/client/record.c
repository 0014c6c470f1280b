#include "record.h"

#include <ctype.h>

void record_header(FILE *file) {
    (void)fputs("batch,index,warmup,client_port,start_us,connect_us,total_us,cpu_us,"
                "sent_bytes,received_bytes,response_bytes,timed_out,gave_up,stage,error\n",
                file);
}

void record_attempt(FILE *file, size_t batch, long index, bool warmup, long batch_start_us,
                    const struct attempt *attempt, bool gave_up) {
    const long figures[] = {
        (long)batch,
        index,
        warmup,
        attempt->client_port,
        attempt->start_us - batch_start_us,
        attempt->connect_us,
        attempt->total_us,
        attempt->cpu_us,
        attempt->sent_bytes,
        attempt->received_bytes,
        attempt->response_bytes,
        attempt->timed_out,
        gave_up,
    };
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        if (figures[i] >= 0) {
            (void)fprintf(file, "%ld", figures[i]);
        }
        (void)fputc(',', file);
    }
    (void)fprintf(file, "%s,\"", attempt->stage ? attempt->stage : "");
    /* The text can be the server's own. */
    for (const char *c = attempt->error; *c; c++) {
        (void)fputc(isprint((unsigned char)*c) && *c != '"' ? *c : '?', file);
    }
    (void)fputs("\"\n", file);
}
