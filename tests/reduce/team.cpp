// A team's all-reduce and scan, apart from any routine.
#include <cubefold/reduce/blocks/team.h>
#include <cubefold/reduce/operations.h>

#include "support/devices.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

/// Each unit brings its position to a sum, and gets the sum of the units that `counts` picks for it.
void check_sums(const Teams& teams, const std::function<State(const Team&, const State&)>& collective,
                const std::function<bool(int unit, int other)>& counts) {
  const auto sum = signature_of(ops::sum(), {{u32}, {}, {u32}});
  const Kernel kernel = trace("team", CubeDim{teams.cube}, [&] {
    const Buffer sums = buffer("sums", u32);
    sums.store(unit_pos(), collective(Team(*sum, teams, 1), {unit_pos()})[0]);
  });
  const Memory sums(device(), teams.cube * sizeof(std::uint32_t));
  device().load(kernel)->launch(1, std::array{sums.argument()});

  std::vector<std::uint32_t> due(teams.cube);
  for (int unit = 0; unit < teams.cube; ++unit) {
    for (int other = 0; other < teams.cube; ++other) due[unit] += counts(unit, other) ? other : 0;
  }
  CHECK_MESSAGE(sums.read<std::uint32_t>() == due, "teams of ", teams.size);
}

std::vector<Teams> teams_of_each_size(bool adjacent) {
  const int plane = device().info().target.plane_dim;
  if (plane == 1) return {{1, 1, 1, adjacent}};
  std::vector<Teams> all;
  for (const int size : {1, 4, plane, 4 * plane}) all.push_back({size, 4 * plane, plane, adjacent});
  return all;
}

TEST_CASE("an all-reduce gives every member its team's state") {
  for (const bool adjacent : {true, false}) {
    for (const Teams& teams : teams_of_each_size(adjacent)) {
      const auto team_of = [&](int unit) { return adjacent ? unit / teams.size : unit % teams.count(); };
      check_sums(teams, &Team::all_reduce,
                 [&](int unit, int other) { return team_of(unit) == team_of(other); });
    }
  }
}

TEST_CASE("a scan takes in the members before, as far as it is told to reach") {
  for (const Teams& teams : teams_of_each_size(true)) {
    const auto is_before = [&](int unit, int other) {
      return other <= unit && unit / teams.size == other / teams.size;
    };
    check_sums(teams, [](const Team& team, const State& state) { return team.scan(state); }, is_before);
    check_sums(
        teams, [](const Team& team, const State& state) { return team.scan(state, team.member() % 75); },
        [&](int unit, int other) {
          return is_before(unit, other) && unit % teams.size / 75 == other % teams.size / 75;
        });
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
