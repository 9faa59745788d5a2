// Package terminal is what commands need from a terminal: prompts on an [Input], and formatted text
// on an [Output]. Both fall back to plain text on a pipe or with TERM=dumb, and NO_COLOR turns
// styles off. All that they print goes through package safetext, so pass them raw text.
//
// A chat looks like this:
//
//	input := terminal.NewInput(os.Stdin, os.Stderr)
//	progress := terminal.NewOutput(os.Stderr)
//	reply := terminal.NewOutput(os.Stdout).Markdown()
//	history := terminal.NewHistory(path, redact)
//	for {
//		message, err := input.ReadMessage(ctx, "> ", history)
//		if err != nil {
//			return err // io.EOF after Ctrl-D
//		}
//		turn, stop := signal.NotifyContext(ctx, os.Interrupt)
//		... reply.WriteString(delta) ...
//		reply.Flush() // before anything else is printed, and at the end
//		progress.Status("shell", "git push")
//		choice, err := input.Choose(turn, "Publish?", []string{"git push"}, terminal.Once, terminal.Always)
//		stop()
//	}
//
// The terminal is in raw mode only while a prompt is open. Between prompts Ctrl-C is SIGINT, which
// the caller handles. During one it is a key: it clears the line in [Input.ReadMessage] and gives
// [ErrInterrupted] elsewhere. A prompt also ends with an error when its context ends or a signal
// asks the process to, always with the terminal restored and no reader left behind.
//
// Make one Input for stdin and keep it, since it reads ahead.
//
// # Keys
//
//	Enter                          send
//	Alt-Enter, or \ then Enter     new line (Shift-Enter too, where the terminal reports it)
//	Up, Down, Ctrl-P, Ctrl-N       move between lines, then through the history
//	Left, Right, Ctrl-B, Ctrl-F    move by character; with Alt (arrows: also Ctrl) by word
//	Home, End, Ctrl-A, Ctrl-E      start and end of the line
//	Ctrl-W, Ctrl-U, Ctrl-K         delete a word, to the start, to the end
//	Ctrl-C, Ctrl-D                 clear the message; end the input if it is empty
//	Ctrl-L, Ctrl-Z                 clear the screen; suspend
package terminal
