/* The log, and its manners towards the program. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/report/knob_loader.h"
#include "shim/report/log.h"
#include "shim/report/process.h"
#include "tests/unit/report/scratch.h"

TestSuite(log, .init = scratch_enter, .fini = scratch_leave);

static bool is_pending(int number)
{
    sigset_t pending;

    sigpending(&pending);
    return sigismember(&pending, number);
}

static void break_stderr(void)
{
    int ends[2];

    cr_assert_eq(pipe(ends), 0);
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    signal(SIGPIPE, SIG_DFL);
}

Test(log, a_line_says_who_wrote_it)
{
    char expected[256];

    setenv("SLURM_PROCID", "0", 1);
    setenv("RANK", "5", 1);
    knobs_load();
    log_warn("%d apples", 3);
    log_info("below the level");
    snprintf(expected, sizeof expected, "cgshim[%s:%d rank 5] warning: 3 apples\n", process.host,
             getpid());
    cr_expect_str_eq(logged(), expected);
}

Test(log, any_text_makes_one_bounded_line)
{
    knobs_load();
    log_warn("%s%9000d", "a\nb\x1b[2J", 1);
    expect_part(logged(), "a?b?[2J");
    expect_part(logged(), "...\n");
    cr_expect_eq(occurrences(logged(), "\n"), 1);
    cr_expect_leq(strlen(logged()), PIPE_BUF);
}

Test(log, repetition_is_capped_for_each_kind_of_line)
{
    knobs_load();
    for (int i = 0; i < 1000; i++)
        log_warn("again %d", i);
    log_warn("something else");
    cr_expect_eq(occurrences(logged(), "again"), 25);
    cr_expect_eq(occurrences(logged(), "no more lines of this kind"), 1);
    expect_part(logged(), "something else");
}

Test(log, the_file_is_appended_to_and_stays_put_after_a_chdir)
{
    load_knobs("LOG_FILE", "log", "MODE", "wrong");
    mkdir("elsewhere", 0700);
    cr_assert_eq(chdir("elsewhere"), 0);
    log_error("later");
    expect_part(text_of("../log"), "CGSHIM_MODE");
    expect_part(text_of("../log"), "error: later\n");
    cr_expect_str_empty(logged());
}

Test(log, an_unwritable_file_is_named_on_standard_error)
{
    load_knobs("LOG_FILE", "missing/log");
    log_warn("still heard");
    expect_part(logged(), "CGSHIM_LOG_FILE=missing/log: No such file or directory");
    expect_part(logged(), "still heard");
}

Test(log, a_pipe_with_no_reader_is_not_waited_for)
{
    mkfifo("pipe", 0600);
    load_knobs("LOG_FILE", "pipe");
    expect_part(logged(), "ignoring CGSHIM_LOG_FILE=pipe");
}

Test(log, a_broken_pipe_raises_no_signal_and_keeps_errno)
{
    knobs_load();
    break_stderr();
    errno = EDOM;
    log_warn("to nobody");
    cr_expect_eq(errno, EDOM);
    cr_expect_not(is_pending(SIGPIPE));
}

Test(log, a_signal_that_the_program_has_pending_is_kept)
{
    sigset_t blocked;

    knobs_load();
    break_stderr();
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    raise(SIGPIPE);
    log_warn("to nobody");
    cr_expect(is_pending(SIGPIPE));
}

Test(log, a_data_file_that_took_descriptor_2_is_left_alone)
{
    knobs_load();
    dup3(open("data", O_WRONLY | O_CREAT, 0600), STDERR_FILENO, O_CLOEXEC);
    log_warn("not data");
    cr_expect_str_empty(text_of("data"));
}
