#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <string>

TEST(Plain, Passes) {}
TEST(Plain, Fails) { EXPECT_NEAR(0.08, 0.0, 0.0005); }
TEST(Plain, Skips) { GTEST_SKIP() << "no device"; }
TEST(Plain, PrintsNoNewline) { std::printf("noise"); }
TEST(Plain, DISABLED_Off) {}

class Valued : public testing::TestWithParam<std::string> {};
TEST_P(Valued, IsShort) { EXPECT_LT(GetParam().size(), 3u); }
INSTANTIATE_TEST_SUITE_P(Full, Valued, testing::Values("a", "b (c), d"));

template <class T> class Typed : public testing::Test {};
using Types = testing::Types<float, double>;
TYPED_TEST_SUITE(Typed, Types);
TYPED_TEST(Typed, IsWide) { EXPECT_EQ(sizeof(TypeParam), 8u); }

TEST(Last, AbortsWhenAsked) { if (std::getenv("ABORT")) std::abort(); }
TEST(Last, ComesAfter) { if (std::getenv("ABORT_AT_EXIT")) std::atexit(std::abort); }

struct Shared : testing::Environment {
  void TearDown() override { EXPECT_FALSE(std::getenv("FAIL_TEARDOWN")); }
};
static auto* shared = testing::AddGlobalTestEnvironment(new Shared);
