/* Work along one axis of a tensor seen as [outer, extent, inner]. A team of `p.members`
 * invocations, a power of two, shares each lane. Every invocation of a group must reach each
 * exchange, so one without a lane goes on, with an extent of zero. */

VARIANT NARROW_STORAGE SUBGROUPS;
VARIANT NARROW_STORAGE;
VARIANT;

PARAMETER uint lanes;
PARAMETER uint extent;
PARAMETER uint inner;
PARAMETER uint members;
SHARED uint mailboxes[GROUP_X];

#if defined(VULKAN) && defined(FER_GPU_SUBGROUPS)
#define SEAT (gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID)
#else
#define SEAT LOCAL_ID.x
#endif

/* Neighbouring seats read neighbouring elements: a team sits together only along a row. */
#define TEAMS (GROUP_X / p.members)
#define TEAM_SPACING (p.inner == 1u ? 1u : TEAMS)

uint team_lane() { return group_index() * TEAMS + (p.inner == 1u ? SEAT / p.members : SEAT % TEAMS); }
uint team_member() { return p.inner == 1u ? SEAT % p.members : SEAT / TEAMS; }
uint lane_start(uint lane) { return (lane / p.inner) * p.extent * p.inner + lane % p.inner; }

/* Swaps with the member whose number differs in `bit`. */
uint team_exchange(uint value, uint bit) {
  const uint gap = bit * TEAM_SPACING;
#if defined(VULKAN) && defined(FER_GPU_SUBGROUPS)
  if (gap < gl_SubgroupSize) {
    return subgroupShuffleXor(value, gap);
  }
#endif
  mailboxes[SEAT] = value;
  group_barrier();
  const uint other = mailboxes[SEAT ^ gap];
  group_barrier();
  return other;
}

float team_sum(float value) {
  float total = value;
  for (uint bit = 1u; bit < p.members; bit *= 2u) {
    total += uintBitsToFloat(team_exchange(floatBitsToUint(total), bit));
  }
  return total;
}

float team_largest(float value) {
  float largest = value;
  for (uint bit = 1u; bit < p.members; bit *= 2u) {
    largest = max(largest, uintBitsToFloat(team_exchange(floatBitsToUint(largest), bit)));
  }
  return largest;
}
