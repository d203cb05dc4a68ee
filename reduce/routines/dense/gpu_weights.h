// The weights of the GPU's cost model. Internal.
#pragma once

namespace cubefold::dense {

/// `cubefold fit` refits these and rewrites their values, so each is a positive double on a line of its own.
struct GpuWeights {
  // A unit's registers: always, and for each word in flight and of its state.
  double base_registers = 22;
  double load_registers = 1.6;
  double state_registers = 2;

  // Its instructions.
  double unit_start = 6;
  double per_kept_dim = 3.1;
  double per_reduced_dim = 5.7;
  double per_access = 4.9;
  double per_node = 0.51;  // of a tile hook: many fuse, or go to other pipes
  double per_narrow_node = 0.49;
  double per_wide_node = 1.4;
  double per_finish_node = 1.4;
  double per_merge_node = 0.51;
  double per_covered_word = 0.45;
  double per_masked_lane = 6;
  double per_store = 4.1;
  double per_spill = 7.9;
  double per_edges = 100;
  double instructions_per_us = 160000;  // of single units, on one multiprocessor

  // Its waits.
  double load_latency = 0.57;
  double instruction_latency = 0.0011;
  double start_latency = 0.12;
  double level_latency = 0.02;
  double edges_latency = 0.13;

  // The memory system.
  double access_port_time = 0.000044;
  double line_port_time = 0.00025;
  double written_sectors_per_us = 980;  // for each multiprocessor
  double partial_sector_weight = 1.9;
  double bytes_lost_per_run = 11;
  double shortest_run = 7.6;
  double longest_run = 3500;
  double stored_state_weight = 7.2;
  double busy_share = 0.26;  // of the device, that can draw all the bandwidth

  // What adds to the bound.
  double issuing_share = 0.078;
  double ports_share = 0.61;
  double last_wave_slack = 0.062;
  double lone_cube_slack = 0.059;
  double uneven_slack = 0.023;
  double per_load_slack = 0.00049;
  double cube_start = 0.0042;
  double merge_latency = 0.0033;
  double split_latency = 2.4;
  double part_latency = 0.035;
  double launch_latency = 0.12;
};

}  // namespace cubefold::dense
