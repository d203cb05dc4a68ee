// Reading .npy files in all their forms, and replacing files safely.
#include "io/files.h"

#include "io/npy.h"
#include "support/errors.h"
#include "tools/sandbox.h"

#include <numeric>

namespace cubefold::test {
namespace {

namespace fs = std::filesystem;

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size() + 1);
  return std::string("\x93NUMPY") + version + '\0' + length + header + "\n" + data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

io::Array load(const std::string& file) { return io::read_npy(Sandbox().write("x.npy", file)); }

void check_unreadable(const std::string& file, std::string_view cause) {
  check_error(ErrorCode::Invalid, {"x.npy", cause}, [&] { load(file); });
}

}  // namespace

TEST_CASE("a .npy header is written as NumPy reads it") {
  const std::string written = io::npy_header({f32, {3}});
  CHECK(written.size() == 128);
  CHECK(written.starts_with(std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header("'<f4'", "(3,)") + " "));
  CHECK(written.ends_with(" \n"));
  CHECK(contains(io::npy_header({boolean, {}}), header("'|b1'", "()")));
  CHECK(contains(io::npy_header({bf16, {2, 0}}), header("'<V2'", "(2, 0)")));
}

TEST_CASE("every type and rank reads back as written") {
  for (const Type type : element_types) {
    for (const Extents& shape :
         {Extents{}, Extents{5}, Extents{2, 0, 3}, Extents{2, 3}, Extents(max_rank, 1)}) {
      std::string data;
      for (int i = 0; i < element_count(shape) * type.bytes(); ++i) data += static_cast<char>(i);
      const io::Array array = load(io::npy_header({type, shape}) + data);
      CHECK(array.spec == TensorSpec{type, shape});
      CHECK(bytes_of(array.bytes) == data);
    }
  }
}

TEST_CASE("the forms of a .npy file read alike") {
  const TensorSpec pair{i16, {2}};
  for (const std::string& file : {
           npy(header("'<i2'", "(2,)"), "abcd", 2),
           npy(header("'<i2'", "(2,)"), "abcd", 3),
           npy(header("'>i2'", "(2,)"), "badc"),
           npy(header("'=i2'", "(2L,)"), "abcd"),
           npy(R"({"shape":( 2 , ),"fortran_order":False,"descr":"<i2"}   )", "abcd"),
       }) {
    const io::Array array = load(file);
    CHECK(array.spec == pair);
    CHECK(bytes_of(array.bytes) == "abcd");
  }
  CHECK(bytes_of(load(npy(header("'>f8'", "()"), "12345678")).bytes) == "87654321");
  for (const char* descr : {"'<V2'", "'|V2'", "'bfloat16'"}) {
    CHECK(load(npy(header(descr, "(2,)"), "abcd")).spec.type == bf16);
  }
}

TEST_CASE("a .npy file may give its type by any of NumPy's names") {
  for (const auto& [descr, type] : std::initializer_list<std::pair<std::string, Type>>{{"<f", f32},
                                                                                       {"float32", f32},
                                                                                       {"single", f32},
                                                                                       {"e", f16},
                                                                                       {"=d", f64},
                                                                                       {"float", f64},
                                                                                       {"?", boolean},
                                                                                       {"|?", boolean},
                                                                                       {"bool", boolean},
                                                                                       {"b", i8},
                                                                                       {"B", u8},
                                                                                       {"<h", i16},
                                                                                       {"i", i32},
                                                                                       {"<q", i64},
                                                                                       {"int", i64},
                                                                                       {"uint16", u16},
                                                                                       {"I", u32},
                                                                                       {"ulonglong", u64}}) {
    CHECK_MESSAGE(load(npy(header("'" + descr + "'", "(0,)"), "")).spec.type == type, descr);
  }
  CHECK(bytes_of(load(npy(header("'>f'", "()"), "1234")).bytes) == "4321");
  check_unreadable(npy(header("'object'", "(0,)"), ""), "Python objects");
  for (const std::string descr : {"''", "'<'", "'g'", "'c'", "'float128'", "'f f'"})
    check_unreadable(npy(header(descr, "(0,)"), ""), "its dtype is " + descr);
}

TEST_CASE("a file of several blocks reaches a device whole, in the host's byte order") {
  std::vector<std::uint32_t> values(2'500'001), swapped;
  std::iota(values.begin(), values.end(), 0);
  for (const std::uint32_t value : values) swapped.push_back(__builtin_bswap32(value));
  const Sandbox box;
  const std::string path = box.write("x.npy", npy(header("'>u4'", "(2500001,)"), bytes_of(swapped)));
  for (const char* name : {"cpu", "sim"})
    CHECK(io::upload_npy(open_device(name), path).memory.read<std::uint32_t>() == values);
}

TEST_CASE("a Fortran-order file is described by its strides") {
  const io::Array array = load(npy(header("'|u1'", "(2, 3, 4)", "True"), std::string(24, 'x')));
  CHECK(array.spec == TensorSpec{u8, {2, 3, 4}, {1, 2, 6}});
}

TEST_CASE("a file that is not a tensor of numbers is refused with the cause") {
  check_unreadable("", "empty");
  check_unreadable("1,2,3\n4,5,6\n", "not a .npy");
  check_unreadable("PK\x03\x04....", ".npz");
  check_unreadable(npy(header("'|O'", "(1,)"), "pickle"), "Python objects");
  check_unreadable(npy(header("'<U1'", "(1,)"), "1234"), "<U1");
  check_unreadable(npy(header("[('a', '<f4')]", "(1,)"), "1234"), "records");
  check_unreadable(npy(header("'<f4'", "(1,)"), "1234", 4), "version 4.0");
}

TEST_CASE("a damaged .npy file is refused before anything is allocated") {
  const std::string whole = npy(header("'<f4'", "(2,)"), "12345678");
  for (std::size_t size = 6; size < whole.size(); ++size)
    check_unreadable(whole.substr(0, size), "truncated");
  check_unreadable(whole + whole, "several arrays");
  check_unreadable(npy(header("'<f8'", "(1000000, 100000000)"), "1234"), "truncated");
  check_unreadable(npy(header("'<f8'", "(4294967296, 4294967296)"), ""), "4294967296");
  check_unreadable(npy(header("'<f8'", "(99999999999999999999,)"), ""), "too large");
  check_unreadable(npy(header("'<f4'", "(-1,)"), ""), "-1");
  check_unreadable(npy(header("'<f4'", "(1,)", "Maybe"), "1234"), "True or False");
  check_unreadable(npy("{'descr': '<f4', 'shape': (1,)}", "1234"), "fortran_order");
  check_unreadable(npy("{'descr': '<f4", "1234"), "damaged");
  check_unreadable(std::string("\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF", 12), "damaged");
}

TEST_CASE("files are replaced together or not at all") {
  const Sandbox box;
  const std::string first = box.write("first", "old");
  for (const std::string& second : {box.path("missing/second"), box.path(""), box.path("./first")}) {
    check_error(ErrorCode::Invalid, {second},
                [&] { io::write_files(std::vector<io::OutputFile>{{first, {"new"}}, {second, {"new"}}}); });
    CHECK(box.read("first") == "old");
    CHECK(box.listing() == "first");
  }
  io::write_files(std::vector<io::OutputFile>{{first, {"n", "ew"}}, {box.path("second"), {"too"}}});
  CHECK(box.read("first") == "new");
  CHECK(box.read("second") == "too");
  CHECK(box.listing() == "first second");
}

TEST_CASE("a replaced file keeps its permissions and the links to it") {
  const Sandbox box;
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(box.write("file", "old"), owner_only);
  fs::create_symlink("file", box.path("link"));
  io::write_files(std::vector<io::OutputFile>{{box.path("link"), {"new"}}});
  CHECK(fs::is_symlink(box.path("link")));
  CHECK(box.read("file") == "new");
  CHECK(fs::status(box.path("file")).permissions() == owner_only);
}

}  // namespace cubefold::test
