package sharedserver

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcpcombiner/mcp-combiner/sharedserver-shim/proc"
)

// tick is how often a watcher looks at the clients.
const tick = 500 * time.Millisecond

// watcher looks after one server.
type watcher struct {
	entry
	Record
	child *exec.Cmd // nil if the server was taken over
	known clients   // as last seen in the file
}

// Watch is the whole life of a watcher process, which only a [Supervisor] starts.
// It returns when the server has ended. A signal ends the watcher alone.
func Watch() error {
	if flags, err := unix.FcntlInt(turnFD, unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return errors.New("a watcher cannot be started by hand")
	}
	closeInherited()
	// Handling these also keeps a caller's ignoring of them from reaching the server.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	defer stop()

	orders, reports, turn := os.NewFile(orderFD, "order"), os.NewFile(reportFD, "report"), os.NewFile(turnFD, "turn")
	var o order
	if err := gob.NewDecoder(orders).Decode(&o); err != nil {
		return err
	}
	w := &watcher{entry: o.Entry}
	err := w.begin(ctx, o)
	r := report{Record: w.Record, Running: errors.Is(err, ErrRunning)}
	if err != nil {
		r.Failure = err.Error()
	}
	_ = gob.NewEncoder(reports).Encode(r) // if the caller has died, the grace period will do its work
	for _, file := range []*os.File{orders, reports, turn} {
		_ = file.Close()
	}
	if err != nil {
		return err
	}
	return w.watch(ctx)
}

// closeInherited closes what the caller has left open by accident, such as a
// pipe whose end somebody waits for, and keeps our own from the server.
func closeInherited() {
	open, _ := os.ReadDir("/dev/fd")
	for _, file := range open {
		fd, _ := strconv.Atoi(file.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > turnFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	for fd := orderFD; fd <= turnFD; fd++ {
		unix.CloseOnExec(fd)
	}
}

// begin starts the server or takes it over. The server's file stays locked
// throughout, which holds up even those who take no turn.
func (w *watcher) begin(ctx context.Context, o order) error {
	err := edit(ctx, w.path(serverFile), func(content []byte) ([]byte, error) {
		switch w.Record = parseRecord(content); {
		case o.Spec == nil && !w.Alive():
			return nil, w.is(ErrStopped)
		case o.Spec != nil && w.Alive():
			return nil, ErrRunning
		case o.Spec != nil:
			if err := w.spawn(o.Spec); err != nil {
				return nil, err
			}
			if _, err := w.editClients(ctx, func(all clients) bool {
				clear(all)
				for _, client := range o.Clients {
					all[client.PID] = client
				}
				return true
			}); err != nil {
				return nil, err
			}
		}
		self, _ := proc.Find(os.Getpid(), 0)
		w.WatcherPID, w.WatcherStamp, w.Command = self.PID, self.Stamp, append([]string{}, w.Command...)
		return encode(w.Record), nil
	})
	if err != nil && w.child != nil { // nobody could find it
		w.signal(syscall.SIGKILL)
		_ = w.child.Wait()
	}
	return err
}

func (w *watcher) spawn(spec *Spec) error {
	path, err := proc.Locate(spec.Command[0], spec.Dir, spec.Env)
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: path, Args: spec.Command, Env: append([]string{}, spec.Env...), Dir: spec.Dir, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	if spec.LogFile != "" {
		log, err := openLog(spec.LogFile)
		if err != nil {
			return err
		}
		defer log.Close()
		cmd.Stdout, cmd.Stderr = log, log
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	server, _ := proc.Find(cmd.Process.Pid, 0)
	w.child, w.Record = cmd, Record{
		PID: cmd.Process.Pid, Stamp: server.Stamp, Command: spec.Command, Grace: spec.Grace, StartedAt: time.Now().UTC(), LogFile: spec.LogFile,
	}
	return nil
}

func openLog(path string) (log *os.File, err error) {
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		log, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("the log file: %w", err)
	}
	return log, nil
}

func (w *watcher) watch(ctx context.Context) error {
	exited := make(chan struct{})
	if w.child != nil {
		go func() { // it ends with the server, or with this process
			_ = w.child.Wait()
			close(exited)
		}()
	}
	grace, _ := ParseDuration(w.Grace)
	grace = cmp.Or(grace, 5*time.Minute) // a record that we took over may say anything
	ticks := time.NewTicker(tick)
	defer ticks.Stop()

	shed()

	var lastChange time.Time
	for wanted := time.Now(); w.Alive(); {
		// A client that came and went between two looks shows in the file's time.
		attached, changed := w.sweep(ctx)
		if attached || !changed.Equal(lastChange) {
			wanted, lastChange = time.Now(), changed
		} else if time.Since(wanted) >= grace {
			if held := w.lastCall(ctx); held != nil {
				defer held.Close()
				break
			}
		}
		select {
		case <-ticks.C:
		case <-exited:
		case <-ctx.Done():
			return nil
		}
	}
	// If the server has ended by itself, this is for the rest of its group.
	ctx = context.WithoutCancel(ctx)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if p, _ := proc.Find(w.PID, 0); !w.gone() && (p.Stamp == 0 || w.Stamp == 0 || p.Stamp == w.Stamp) {
			w.signal(signal)
			await(ctx, termWait, w.gone)
		}
	}
	if w.child != nil && !w.Alive() {
		<-exited
	}
	return w.forget(ctx)
}

// sweep drops dead clients, writing only if there are any. It returns whether
// live ones remain, and when the file last changed.
func (w *watcher) sweep(ctx context.Context) (attached bool, changed time.Time) {
	if r, err := w.record(ctx); r.PID == 0 && err == nil {
		w.restore(ctx)
	} else if r.PID != 0 && r.PID != w.PID { // the name has passed to another server
		return false, time.Time{}
	}
	content, err := read(ctx, w.path(clientsFile))
	all := parseClients(content)
	if content != nil {
		w.known = all
	}
	if all.prune() {
		_, _ = w.editClients(ctx, clients.prune) // the next sweep tries again
	}
	if info, err := os.Stat(w.path(clientsFile)); err == nil {
		changed = info.ModTime()
	}
	return len(all) > 0 || err != nil, changed
}

// restore writes the files of a running server again, since a logout or a cleaner
// of temporary files may remove them.
func (w *watcher) restore(ctx context.Context) {
	if _, err := (&Supervisor{Dir: w.Dir}).entry(w.Name); err != nil {
		return
	}
	_ = edit(ctx, w.path(serverFile), func(content []byte) ([]byte, error) { // the next sweep tries again
		if parseRecord(content).PID != 0 || !w.Alive() {
			return nil, nil
		}
		_, err := w.editClients(ctx, func(all clients) bool {
			maps.Copy(all, w.known)
			return true
		})
		return encode(w.Record), err
	})
}

// lastCall returns the turn if it is free and there is still no client; else nil.
func (w *watcher) lastCall(ctx context.Context) *os.File {
	noWait, cancel := context.WithCancel(ctx)
	cancel()
	held, err := lock(noWait, w.path(turnFile), os.O_RDWR|os.O_CREATE)
	if errors.Is(err, errHeld) {
		return nil
	} else if err != nil { // nobody else can take a turn either
		held, _ = os.Open(os.DevNull)
	}
	if attached, _ := w.sweep(ctx); attached {
		_ = held.Close()
		return nil
	}
	return held
}
