#include "backends/gpu/tuning.h"

#include <string.h>

#include "backends/gpu/cache.h"
#include "backends/gpu/dispatch_list.h"
#include "backends/gpu/pipelines.h"
#include "core/base/checked.h"

enum { REPEATS = 3, WORD_BYTES = 16, UNDECIDED = -1 };

typedef struct fer_gpu_offer {
  fer_gpu_cache_key key; /* of the device, and of all the dispatches of all ways */
  int32_t way_count;
  int32_t winner;
  struct fer_gpu_offer* first_alike; /* in the plan; it alone has a winner and totals */
  int64_t* totals;                   /* nanoseconds for each way */
} fer_gpu_offer;

/* ---- Offering ---- */

bool fer_gpu_may_tune(const fer_call* call) { return call->context->tunes; }

static void add_to_key(fer_gpu_cache_key* key, const fer_dispatch* dispatch) {
  const fer_specialization* program = &dispatch->program;
  fer_gpu_cache_key_add(key, program->shader->name, strlen(program->shader->name));
  fer_gpu_cache_key_add(key, program->constants, sizeof program->constants);
  fer_gpu_cache_key_add(key, dispatch->parameters, sizeof dispatch->parameters);
  fer_gpu_cache_key_add(key, dispatch->groups, sizeof dispatch->groups);
}

static fer_listed_dispatch* last_listed(const fer_call* call) {
  fer_listed_dispatch* last = call->device_work;
  while (last != NULL && last->next != NULL) {
    last = last->next;
  }
  return last;
}

fer_status fer_gpu_offer_ways(fer_call* call, int count,
                              fer_status (*launch)(fer_call* call, int way, const void* context),
                              const void* context) {
  if (count == 1) {
    return launch(call, 0, context);
  }
  fer_gpu_offer* offer = NULL;
  FER_TRY(fer_arena_new(call->arena, 1, &offer));
  offer->way_count = count;
  const fer_device* device = call->context->site.device;
  fer_gpu_cache_key_add(&offer->key, device->backend->name, strlen(device->backend->name));
  fer_gpu_cache_key_add(&offer->key, device->description, strlen(device->description));
  const size_t scratch_start = call->scratch_size;
  size_t scratch_end = scratch_start;
  for (int way = 0; way < count; way++) {
    fer_listed_dispatch* before = last_listed(call);
    call->scratch_size = scratch_start;
    FER_TRY(launch(call, way, context));
    scratch_end = call->scratch_size > scratch_end ? call->scratch_size : scratch_end;
    for (fer_listed_dispatch* listed = before != NULL ? before->next : call->device_work;
         listed != NULL; listed = listed->next) {
      listed->offer = offer;
      listed->way = way;
      add_to_key(&offer->key, &listed->dispatch);
    }
  }
  call->scratch_size = scratch_end;
  return FER_OK;
}

/* ---- Timing ---- */

/* The dispatches of the undecided offers, in the plan's order. They run on their real weights, so
 * that those pass through the caches as in a run. Two blocks stand in for all else. */
typedef struct trial {
  const fer_call_context* context;
  fer_gpu* gpu;
  fer_arena* arena;
  size_t count;
  const fer_listed_dispatch** entrants;
  fer_gpu_pipeline** pipelines;
  int64_t* quickest; /* nanoseconds for each entrant */
  int most_ways;
  size_t block_size;
  fer_block read;
  fer_block written;
} trial;

static fer_gpu_command command_for(const trial* self, size_t entrant) {
  const fer_dispatch* dispatch = &self->entrants[entrant]->dispatch;
  fer_gpu_command command = {.pipeline = self->pipelines[entrant],
                             .range_count = dispatch->program.shader->binding_count,
                             .after_barrier = true};
  memcpy(command.parameters, dispatch->parameters, sizeof command.parameters);
  memcpy(command.groups, dispatch->groups, sizeof command.groups);
  for (int index = 0; index < command.range_count; index++) {
    const fer_binding* binding = &dispatch->bindings[index];
    const size_t size = binding->size > 0 ? fer_round_up(binding->size, 4) : WORD_BYTES;
    command.ranges[index] =
        binding->kind == FER_BIND_WEIGHTS
            ? (fer_gpu_range){binding->weights, binding->offset, binding->size}
            : (fer_gpu_range){binding->writes ? self->written.memory : self->read.memory, 0, size};
  }
  return command;
}

/* An offer with few ways goes through them again, so that each heat reads the same weights. */
static bool runs_in(const trial* self, size_t entrant, int heat) {
  return self->entrants[entrant]->way == heat % self->entrants[entrant]->offer->way_count;
}

static fer_status time_once(const trial* self, int heat, fer_gpu_recording* recording,
                            int64_t* times) {
  const fer_gpu_driver* driver = self->gpu->driver;
  FER_TRY(driver->submit(self->gpu, recording));
  FER_TRY(driver->wait(self->gpu, recording));
  FER_TRY(driver->read_times(self->gpu, recording, times));
  for (size_t entrant = 0; entrant < self->count; entrant++) {
    if (runs_in(self, entrant, heat)) {
      self->quickest[entrant] = fer_min(self->quickest[entrant], *times++);
    }
  }
  return FER_OK;
}

static fer_status run_heat(const trial* self, int heat, fer_gpu_command* commands, int64_t* times) {
  size_t count = 0;
  for (size_t entrant = 0; entrant < self->count; entrant++) {
    if (runs_in(self, entrant, heat)) {
      commands[count++] = command_for(self, entrant);
    }
  }
  fer_gpu_recording* recording = NULL;
  FER_TRY(self->gpu->driver->record(self->gpu, commands, count, true, &recording));
  fer_status status = FER_OK;
  for (int repeat = 0; repeat < REPEATS && status == FER_OK; repeat++) {
    status = time_once(self, heat, recording, times);
  }
  self->gpu->driver->destroy_recording(self->gpu, recording);
  return status;
}

static fer_status run_heats(const trial* self) {
  fer_gpu_command* commands = NULL;
  int64_t* times = NULL;
  FER_TRY(fer_arena_new(self->arena, self->count, &commands));
  FER_TRY(fer_arena_new(self->arena, self->count, &times));
  for (int heat = 0; heat < self->most_ways; heat++) {
    if (self->context->control != NULL) {
      FER_TRY(fer_control_check(self->context->control));
    }
    FER_TRY(run_heat(self, heat, commands, times));
  }
  return FER_OK;
}

static fer_status compile_entrants(trial* self) {
  const fer_specialization** programs = NULL;
  FER_TRY(fer_arena_new(self->arena, self->count, &programs));
  FER_TRY(fer_arena_new(self->arena, self->count, &self->pipelines));
  for (size_t entrant = 0; entrant < self->count; entrant++) {
    programs[entrant] = &self->entrants[entrant]->dispatch.program;
  }
  return fer_gpu_get_pipelines(self->gpu, programs, self->count, self->context->cache_folder,
                               self->context->threads, self->arena, self->pipelines);
}

static fer_status time_entrants(trial* self) {
  FER_TRY(compile_entrants(self));
  FER_TRY(fer_arena_new(self->arena, self->count, &self->quickest));
  for (size_t entrant = 0; entrant < self->count; entrant++) {
    self->quickest[entrant] = INT64_MAX;
  }
  fer_pool* pool = self->context->site.pool;
  FER_TRY(fer_pool_acquire(pool, self->block_size, FER_FOR_SCRATCH, &self->read));
  fer_status status = fer_pool_acquire(pool, self->block_size, FER_FOR_SCRATCH, &self->written);
  if (status == FER_OK) {
    status = run_heats(self);
    fer_pool_release(pool, &self->written);
  }
  fer_pool_release(pool, &self->read);
  return status;
}

/* ---- Deciding ---- */

static int32_t cached_winner(const fer_call_context* context, const fer_gpu_offer* offer) {
  int32_t winner = UNDECIDED;
  fer_string contents;
  fer_mapping* file =
      fer_gpu_cache_read(context->pool, context->cache_folder, &offer->key, &contents);
  if (contents.size == sizeof winner) {
    memcpy(&winner, contents.bytes, sizeof winner);
  }
  fer_release(file);
  return winner >= 0 && winner < offer->way_count ? winner : UNDECIDED;
}

static fer_status find_alike(const trial* self, fer_table* offers, fer_gpu_offer* offer) {
  offer->first_alike = fer_table_find(offers, &offer->key, sizeof offer->key);
  if (offer->first_alike != NULL) {
    return FER_OK;
  }
  offer->first_alike = offer;
  offer->winner = cached_winner(self->context, offer);
  FER_TRY(fer_arena_new(self->arena, (size_t)offer->way_count, &offer->totals));
  return fer_table_put(offers, self->arena, &offer->key, sizeof offer->key, offer);
}

static fer_status enter(trial* self, const fer_listed_dispatch* listed) {
  FER_TRY(fer_arena_grow(self->arena, self->count, sizeof(void*), (void*)&self->entrants));
  self->entrants[self->count++] = listed;
  self->most_ways = (int)fer_max(self->most_ways, listed->offer->way_count);
  for (int index = 0; index < listed->dispatch.program.shader->binding_count; index++) {
    const fer_binding* binding = &listed->dispatch.bindings[index];
    if (binding->kind != FER_BIND_WEIGHTS && binding->size > self->block_size) {
      self->block_size = fer_round_up(binding->size, WORD_BYTES);
    }
  }
  return FER_OK;
}

static fer_status enter_undecided(trial* self, const fer_plan* plan) {
  fer_table offers = {0};
  const fer_gpu_offer* previous = NULL;
  for (size_t index = 0; index < plan->call_count; index++) {
    for (const fer_listed_dispatch* listed = plan->calls[index].call.device_work; listed != NULL;
         listed = listed->next) {
      if (listed->offer != NULL && listed->offer != previous) {
        FER_TRY(find_alike(self, &offers, listed->offer));
        previous = listed->offer;
      }
      if (listed->offer != NULL && listed->offer->first_alike->winner == UNDECIDED) {
        FER_TRY(enter(self, listed));
      }
    }
  }
  return FER_OK;
}

static void declare_winner(const trial* self, fer_gpu_offer* offer) {
  offer->winner = 0;
  for (int32_t way = 1; way < offer->way_count; way++) {
    offer->winner = offer->totals[way] < offer->totals[offer->winner] ? way : offer->winner;
  }
  fer_gpu_cache_write(self->context->cache_folder, &offer->key,
                      (fer_string){(const char*)&offer->winner, sizeof offer->winner});
}

static void declare_winners(const trial* self) {
  for (size_t entrant = 0; entrant < self->count; entrant++) {
    const fer_listed_dispatch* listed = self->entrants[entrant];
    listed->offer->first_alike->totals[listed->way] += self->quickest[entrant];
  }
  for (size_t entrant = 0; entrant < self->count; entrant++) {
    fer_gpu_offer* offer = self->entrants[entrant]->offer->first_alike;
    if (offer->winner == UNDECIDED) {
      declare_winner(self, offer);
    }
  }
}

static void drop_losers(fer_call* call) {
  fer_listed_dispatch* first = call->device_work;
  for (fer_listed_dispatch** link = &first; *link != NULL;) {
    fer_listed_dispatch* listed = *link;
    if (listed->offer != NULL && listed->way != listed->offer->first_alike->winner) {
      *link = listed->next;
    } else {
      listed->offer = NULL;
      link = &listed->next;
    }
  }
  call->device_work = first;
}

fer_status fer_gpu_keep_fastest_ways(fer_plan* plan, const fer_call_context* context,
                                     fer_arena* temporary) {
  trial self = {context, (fer_gpu*)context->site.device, temporary, .block_size = WORD_BYTES};
  FER_TRY(enter_undecided(&self, plan));
  if (self.count > 0) {
    FER_TRY(time_entrants(&self));
    declare_winners(&self);
  }
  for (size_t index = 0; index < plan->call_count; index++) {
    drop_losers(&plan->calls[index].call);
  }
  return FER_OK;
}
