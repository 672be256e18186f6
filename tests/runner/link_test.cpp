#include "worker/runner/ranks/link.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/os/subprocess.h"
#include "tests/support.h"

namespace trawl::runner {
namespace {

struct LinkEnds {
  explicit LinkEnds(const Strings& addresses) : agent(connect_to(addresses, listener.port())) {
    wait_for_input({}, &listener, 30);
    runner = listener.accept();
  }

  void expect_a_message_to_pass() {
    ASSERT_TRUE(runner);
    agent.send({{"alive", true}});
    wait_for_input({&*runner}, &listener, 30);
    EXPECT_THAT(runner->receive(), ::testing::SizeIs(1));
  }

  Listener listener{true};
  Link agent;
  std::optional<Link> runner;
};

// For this thread, the kernel answers as one that was started with ipv6.disable=1.
bool turn_ipv6_off() {
  std::array<sock_filter, 6> rules = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
                                       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 0, 1),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(RankLink, WorksOverIpv4) { LinkEnds({"127.0.0.1"}).expect_a_message_to_pass(); }

TEST(RankLink, WorksOverIpv6) {
  if (std::ifstream("/proc/net/if_inet6").peek() == EOF) GTEST_SKIP() << "this machine has no IPv6";
  LinkEnds({"::1"}).expect_a_message_to_pass();
}

TEST(RankLink, WorksWhereIpv6IsOff) {
  std::thread([] {
    ASSERT_TRUE(turn_ipv6_off());
    LinkEnds ends({"::1", "127.0.0.1"});
    ends.expect_a_message_to_pass();
    EXPECT_THROW(connect_to({"::1"}, ends.listener.port()), Failure);
  }).join();
}

TEST(RankLink, AnAgentOnTheFirstNodeReachesIt) { LinkEnds(own_addresses()).expect_a_message_to_pass(); }

TEST(RankLink, ALongMessageArrivesWholeAndSendingDoesNotWait) {
  LinkEnds ends({});
  const Json message = {{"output", std::string(std::size_t{12} << 20, 'x')}};
  ends.agent.send(message);
  EXPECT_GT(ends.agent.unsent_bytes(), 0);
  std::vector<Json> received;
  while ((received = ends.runner->receive()).empty()) ends.agent.receive();
  EXPECT_TRUE(received[0] == message);
}

TEST(RankLink, WaitingLastsUntilThereIsSomethingToRead) {
  LinkEnds ends({});
  const double began = steady_time();
  wait_for_input({&ends.agent}, nullptr, 0.05);
  wait_for_input({}, nullptr, 0.05);
  EXPECT_GE(steady_time() - began, 0.1);
  ends.runner->send({{"stop", true}});
  // What is still unread ends the second wait too.
  for (int i = 0; i < 2; ++i) wait_for_input({&ends.agent}, nullptr, 30);
  EXPECT_LT(steady_time() - began, 30);
}

TEST(RankLink, APeersLastWordsAndItsEndAreSeenThoughItsChildLives) {
  LinkEnds ends({});
  const File nowhere("/dev/null", O_WRONLY);
  Child child({{"sleep", "100"}}, nowhere, nowhere);
  ends.runner->send({{"stop", true}});
  ends.runner.reset();
  std::size_t messages = 0;
  for (int i = 0; i < 2 && !ends.agent.is_closed(); ++i) {
    wait_for_input({&ends.agent}, nullptr, 10);
    messages += ends.agent.receive().size();
  }
  EXPECT_EQ(messages, 1);
  EXPECT_TRUE(ends.agent.is_closed());
  child.signal_group(SIGKILL);
  child.wait_for(10);
}

}  // namespace
}  // namespace trawl::runner
