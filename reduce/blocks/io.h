// What every routine's kernel starts from: its arguments, a reader and a writer. Internal.
#pragma once

#include <cubefold/reduce/blocks/reader.h>
#include <cubefold/reduce/blocks/writer.h>

namespace cubefold {

struct Io {
  /// The first field of each routine's blueprint.
  struct Blueprint {
    Blueprint(ParameterList& list, const ReadPolicy& policy, PrefetchDistance ahead)
        : rows(list, policy), reader(list, policy, rows, ahead), writer(list, policy, rows, reader.reduced) {}

    Rows rows;
    TileReader::Blueprint reader;
    TileWriter::Blueprint writer;
    Number first_cube;                  ///< Of this launch, where one cannot hold all the cubes.
    std::vector<Parameter> parameters;  ///< All of the kernel's, which Schedule::add_kernel fills in.

    friend auto operator<=>(const Blueprint&, const Blueprint&) = default;
  };

  /// Declares the parameters in the kernel being traced.
  Io(const Signature& signature, const Blueprint& blueprint)
      : signature(signature),
        blueprint(blueprint),
        args(blueprint.parameters, signature.types().index),
        reader(signature, blueprint.reader, args),
        writer(signature, blueprint.writer, args) {}
  Io(const Io&) = delete;

  /// A value or a C++ number, in the type of addresses.
  Value number(const Operand& value) const {
    const Value* known = std::get_if<Value>(&value.what);
    return known != nullptr ? cast(args.address(), *known) : constant(args.address(), value);
  }
  /// The cube's position among those of all the launches that share the work.
  Value cube() const { return args[blueprint.first_cube] + number(cube_pos()); }
  Value rows() const { return args[blueprint.rows.rows]; }
  /// The elements in a row.
  Value count() const { return args[blueprint.rows.count]; }
  Row row(const Value& number) const { return blueprint.rows.locate(args, number); }

  const Signature& signature;
  const Blueprint& blueprint;
  Arguments args;
  TileReader reader;
  TileWriter writer;
};

}  // namespace cubefold
