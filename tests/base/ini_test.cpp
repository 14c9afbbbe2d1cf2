#include "base/ini.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "sample_files.hpp"

namespace perdure {
namespace {

using namespace std::string_literals;
using testing::EndsWith;
using testing::HasSubstr;

/// "1:a=b|2:c=d|", or the error.
std::string read(std::string_view bytes) {
  const SampleFiles files;
  const auto entries = read_ini(files.write("run.ini", bytes));
  if (!entries.ok()) return entries.error().message;
  std::string text;
  for (const IniEntry& entry : *entries) {
    const std::string section = entry.section.empty() ? "" : "[" + entry.section + "]";
    text += fmt::format("{}:{}{}={}|", entry.line, section, entry.key, entry.value);
  }
  return text;
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF"s + std::u16string(text)) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(ReadIni, ReadsFilesAsPeopleSaveThemLikeACleanOne) {
  for (const std::string_view bytes : {
           "mode = sync\nscratch = /my data\n",
           "mode=sync\nscratch=/my data",
           "mode = sync\r\nscratch = /my data\r\n",
           "mode = sync\rscratch = /my data\r",
           "mode = sync\r\nscratch = /my data\r\n\x1A",
           "\xEF\xBB\xBFmode = sync\nscratch = /my data\n",
           "  mode\t=\tsync  \n\t  scratch = /my data\n\n\n",
           "mode: sync\nscratch : /my data\n",
           "mode = \"sync\"\n'scratch' = '/my data'\n",
           "mode = \u201Csync\u201D\nscratch\u00A0=\u00A0/my data\u00A0\n",
           "mode = sync ; a=b\nscratch = /my data\t#it's \"here\"\n",
           "mode = sync;\nscratch = /my data# here\n",
           "mode = 'sync';x\nscratch = \"/my data\" # x\n; a = b\n  # c\n",
       }) {
    EXPECT_EQ(read(bytes), "1:mode=sync|2:scratch=/my data|") << bytes;
  }
}

TEST(ReadIni, ReadsUtf16OfEitherByteOrder) {
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(read(utf16(u"a = 1\r\nb = /\u00E9\u6570\U0001F600\r\n", big_endian)),
              "1:a=1|2:b=/\u00E9\u6570\U0001F600|");
  }
}

TEST(ReadIni, KeepsMarksThatArePartOfAValue) {
  for (const std::string value : {"/run#2/a;b", "/c#", "/a=b:c", "/o'brien", "/caf\xE9", ""}) {
    EXPECT_EQ(read("path = " + value), "1:path=" + value + "|");
  }
  EXPECT_EQ(read("path = ' /run #2 ; '"), "1:path= /run #2 ; |");
}

TEST(ReadIni, ReadsLongLinesWhole) {
  const std::string path = "/" + std::string(5000, 'x');
  EXPECT_EQ(read("# " + path + "\npath = " + path), "2:path=" + path + "|");
}

TEST(ReadIni, GivesEachEntryItsSection) {
  EXPECT_EQ(read("a = 1\n [ Tier.Flash ] ; fast\na = 2\n"), "1:a=1|3:[tier.flash]a=2|");
}

TEST(ReadIni, NamesTheLineThatItCannotRead) {
  EXPECT_THAT(read("\r\n\r\nmode sync # a=b\r\n"), HasSubstr("run.ini:3: expected key = value"));
  EXPECT_THAT(read("= sync"), HasSubstr("run.ini:1: expected key = value"));
  EXPECT_THAT(read("\n[tier"), HasSubstr("run.ini:2: expected [section]"));
  EXPECT_THAT(read("a = \"b"), EndsWith("run.ini:1: bad value for a: its quote is not closed"));
  EXPECT_THAT(read("a = 'b' c"), EndsWith("bad value for a: \"c\" follows its closing quote"));
}

TEST(ReadIni, RefusesWhatIsNotText) {
  for (const std::string& bytes :
       {"\177ELF\2\1"s, "a\0=\0001\0"s, "\xFF\xFEx"s, utf16(std::u16string(1, 0xD800), false)}) {
    EXPECT_THAT(read(bytes), HasSubstr("run.ini: it is not a text file"));
  }
}

TEST(ReadIni, RefusesAHugeFile) {
  EXPECT_THAT(read(std::string(2 << 20, '\n')), EndsWith("run.ini: it is larger than 1 MiB"));
}

TEST(ReadIni, SaysWhatIsAtThePathInsteadOfAFile) {
  const SampleFiles files;
  const std::string path = files.root() + "/run.ini";
  EXPECT_TRUE(read_ini(path).is(ErrorKind::not_found));
  EXPECT_EQ(message_of(read_ini(path)), "cannot read " + path + ": no such file or directory");
  EXPECT_THAT(message_of(read_ini(files.root())), HasSubstr("it is a folder"));
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT(message_of(read_ini(path)), HasSubstr("it is a pipe"));
}

}  // namespace
}  // namespace perdure
