// Preloaded into every program of a lab host, this logs each command line, however short-lived.
// The constructor sees dynamically linked programs start; execve sees a shell start static ones.
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note(char *const argv[]) {
	int log = open("/var/log/commands", O_WRONLY | O_APPEND | O_CLOEXEC);
	if (log < 0)
		return;
	for (; *argv; argv++) {
		write(log, *argv, strlen(*argv));
		write(log, argv[1] ? " " : "\n", 1);
	}
	close(log);
}

__attribute__((constructor)) static void started(int argc, char *const argv[]) { note(argv); }

int execve(const char *path, char *const argv[], char *const envp[]) {
	note(argv);
	return syscall(SYS_execve, path, argv, envp);
}
