package sharedserver

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// external is the driver that runs another program.
type external struct {
	entry
	program string
}

// UseArgs returns the command line, less the program, that does what
// [Supervisor.Use] does. spec may be nil; its Env and Dir are the command's own.
func UseArgs(name string, client Client, spec *Spec) []string {
	args := []string{"use", name, "--pid", strconv.Itoa(client.PID)}
	if client.Metadata != "" {
		args = append(args, "--metadata", client.Metadata)
	}
	return append(args, spec.args()...)
}

func (spec *Spec) args() []string {
	if spec == nil {
		return nil
	}
	args := []string{"--grace-period", spec.Grace}
	if spec.LogFile != "" {
		args = append(args, "--log-file", spec.LogFile)
	}
	return append(append(args, "--"), spec.Command...)
}

func (x external) launch(ctx context.Context, given *Spec, first []Client) error {
	spec := *given
	if spec.LogFile != "" { // the Rust program would make it readable by all, or go without
		log, err := openLog(spec.LogFile)
		if err != nil {
			return err
		}
		_ = log.Close()
	}
	spec.Command = nil
	for _, word := range given.Command {
		spec.Command = append(spec.Command, shellescape.Quote(word))
	}
	if !slices.Equal(spec.Command, given.Command) { // the Rust program hands them to bash; ours does not
		if version, _ := x.run(ctx, nil, "--version"); bytes.HasPrefix(version, []byte("sharedserver-shim ")) {
			spec.Command = given.Command
		}
	}
	args := append([]string{"admin", "start", x.Name}, spec.args()...)
	if len(first) > 0 {
		args, first = UseArgs(x.Name, first[0], &spec), first[1:]
	}
	_, err := x.run(ctx, &spec, args...)
	for i := 0; i < len(first) && err == nil; i++ {
		_ = x.attach(ctx, nil, first[i]) // it may have ended meanwhile
	}
	return err
}

func (x external) attach(ctx context.Context, _ *Server, client Client) error {
	_, err := x.run(ctx, nil, UseArgs(x.Name, client, nil)...)
	return err
}

func (x external) detach(ctx context.Context, pid int) error {
	_, err := x.run(ctx, nil, "unuse", x.Name, "--pid", strconv.Itoa(pid))
	return err
}

func (x external) stop(ctx context.Context, _ *Server, timeout time.Duration, force bool) error {
	args := []string{"admin", "stop", x.Name, "--timeout", fmt.Sprintf("%.0fs", max(timeout.Seconds(), 1))}
	if force {
		args = append(args, "--force")
	}
	_, err := x.run(ctx, nil, args...)
	return err
}

// run runs the program. A server's variables reach it as the program's own, which
// keeps them out of the process list.
func (x external) run(ctx context.Context, spec *Spec, args ...string) ([]byte, error) {
	path, err := exec.LookPath(x.program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("$%s: %w", ProgramVariable, err)
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	if cmd.Env, cmd.WaitDelay = os.Environ(), time.Second; spec != nil {
		cmd.Env, cmd.Dir = spec.Env, spec.Dir
	}
	cmd.Env = append(slices.Clip(cmd.Env), DirVariable+"="+x.Dir)
	output, err := cmd.CombinedOutput()
	if err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Success()) {
		return nil, fmt.Errorf("$%s: %s %s: %w: %s", ProgramVariable, x.program, args[0], err, bytes.TrimSpace(output))
	}
	return output, nil
}
