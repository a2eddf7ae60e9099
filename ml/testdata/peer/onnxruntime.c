// Times onnxruntime's C API on one thread, with one row for each call.
//
//     onnxruntime MODEL CALLS DIM... < rows of float32
//
// It prints the nanoseconds for a call. Tensors are made beforehand, and only the last
// output is asked for, so that nothing but Run is timed.
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_ROWS = 64, MAX_RANK = 4, WARM_UP = 1000 };

static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (status) {
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
        exit(1);
    }
}

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc < 4 || argc > 3 + MAX_RANK) return 2;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    OrtAllocator *allocator;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "peer", &env));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 1));
    check(ort->SetInterOpNumThreads(options, 1));
    check(ort->CreateSession(env, argv[1], options, &session));
    check(ort->GetAllocatorWithDefaultOptions(&allocator));

    size_t outputs, width = 1, rank = argc - 3, count = 0;
    char *input_name, *output_name;
    check(ort->SessionGetOutputCount(session, &outputs));
    check(ort->SessionGetInputName(session, 0, allocator, &input_name));
    check(ort->SessionGetOutputName(session, outputs - 1, allocator, &output_name));

    int64_t shape[MAX_RANK];
    for (size_t i = 0; i < rank; i++) width *= shape[i] = atoi(argv[3 + i]);
    OrtValue *rows[MAX_ROWS], *output = NULL;
    for (; count < MAX_ROWS; count++) {
        void *data;
        check(ort->CreateTensorAsOrtValue(allocator, shape, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &rows[count]));
        check(ort->GetTensorMutableData(rows[count], &data));
        if (fread(data, sizeof(float), width, stdin) != width) break;
    }
    if (count == 0) return 2;

    int calls = atoi(argv[2]);
    double start = 0;
    for (int i = 0; i < WARM_UP + calls; i++) {
        if (i == WARM_UP) start = nanoseconds();
        check(ort->Run(session, NULL, (const char **)&input_name, (const OrtValue **)&rows[i % count], 1,
                       (const char **)&output_name, 1, &output));
    }
    printf("%f\n", (nanoseconds() - start) / calls);
    return 0;
}
