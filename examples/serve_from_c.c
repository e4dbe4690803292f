// Serves a model to four threads, replaces it while they run, and prints where a run's time goes.
// Each model takes "x", f32[rows,4], gives one "score" for each row, and may use own_ops/.
//
//   serve_from_c FIRST_MODEL SECOND_MODEL
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "stillgraph/c/api.h"

enum { THREADS = 4, ROWS = 64, WIDTH = 4, RUNS = 200 };

static stillgraph_model* model;

static void check(stillgraph_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", stillgraph_error_message(error));
  exit(1);
}

static stillgraph_graph* load(const char* path) {
  stillgraph_graph* graph;
  check(stillgraph_graph_load_with_ops(path, stillgraph_ops, &graph));
  return graph;
}

// One request, whose rows are all 1, 2, 3, 4. It gives the last one's score.
static float request(int64_t rows, int64_t* version, stillgraph_profile* profile) {
  float features[ROWS * WIDTH], scores[ROWS];
  for (int i = 0; i < ROWS * WIDTH; ++i) features[i] = (float)(i % WIDTH + 1);
  int64_t shape[] = {rows, WIDTH};
  const DLTensor feed = {features, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  stillgraph_output output = {.data = scores, .bytes = sizeof scores};
  const stillgraph_run_options options = {
      .timeout_microseconds = 10000000, .profile = profile, .version = version};
  check(stillgraph_model_run(model, &feed, &output, &options));
  return scores[output.type.sizes[0] - 1];
}

// Goes on until the second model has served it for a while, and notes each model's answer.
static void* serve(void* answers) {
  for (int run = 0, since_swap = 0; since_swap < RUNS; ++run) {
    int64_t version;
    const float score = request(run % ROWS + 1, &version, NULL);
    ((float*)answers)[version] = score;
    since_swap += version > 0;
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s FIRST_MODEL SECOND_MODEL\n", argv[0]), 2;
  const char *feed = "x", *fetch = "score", *symbol = "rows";
  const int64_t most = ROWS;
  stillgraph_executor* executor;
  stillgraph_graph* graph = load(argv[1]);
  check(stillgraph_executor_new("cpu", 1, 0, &executor));
  check(stillgraph_model_new(executor, graph, &feed, 1, &fetch, 1, &model));
  check(stillgraph_model_reserve(model, THREADS, &symbol, &most, 1));
  stillgraph_graph_free(graph);
  stillgraph_executor_free(executor);

  pthread_t threads[THREADS];
  float answers[THREADS][2];
  for (int i = 0; i < THREADS; ++i) {
    answers[i][0] = request(1, NULL, NULL);
    if (pthread_create(&threads[i], NULL, serve, answers[i]) != 0) return 1;
  }
  graph = load(argv[2]);
  check(stillgraph_model_swap(model, graph));
  stillgraph_graph_free(graph);
  for (int i = 0; i < THREADS; ++i) {
    pthread_join(threads[i], NULL);
    printf("thread %d: %.4f, and then %.4f\n", i, answers[i][0], answers[i][1]);
  }

  stillgraph_profile* profile;
  check(stillgraph_profile_new(&profile));
  request(ROWS, NULL, profile);
  const stillgraph_step* step;
  for (size_t i = 0; (step = stillgraph_profile_step(profile, i)) != NULL; ++i)
    printf("%8.3f us  %-13s  %s\n", step->microseconds, step->op, step->text);
  stillgraph_profile_free(profile);
  stillgraph_model_free(model);
  return 0;
}
