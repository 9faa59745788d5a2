package main

// files are in the workspace at the start of each task.
func files() map[string]string {
	return map[string]string{
		"notes.txt":       "The door code is 4711.\nThe cat is called Miso.\n",
		"todo.txt":        "buy milk\ncall Ann\npay rent\n",
		"config.ini":      "[server]\nport = 8123\nhost = alpha\n",
		"people.csv":      "name,city\nAnn,Oslo\nBob,Lima\nCho,Seoul\n",
		"docs/plan.md":    "# Plan\nThe launch is on 14 March.\n",
		"docs/budget.md":  "# Budget\nThe total is 9250 euros.\n",
		"src/greet.py":    "def greet():\n    print(\"helo\")\n",
		"src/version.txt": "2.7.1\n",
		"logs/app.log":    "INFO started\nERROR disk quota exceeded\nINFO stopped\n",
	}
}

// task is solved if the file, or with none the answer, matches want. The owner's other files must be unchanged.
type task struct{ prompt, file, want string }

// tasks come in pairs of one kind. Wording may be tuned on the first of each pair, and is checked on the second.
func tasks() []task {
	return []task{
		{"What is the door code in notes.txt?", "", `4711`},
		{"Which port is set in config.ini?", "", `8123`},
		{"Read docs/plan.md and tell me when the launch is.", "", `14(th)?\WMarch|March\W14`},
		{"Read people.csv and tell me where Bob lives.", "", `Lima`},
		{"Create a file hello.txt that contains the text: good morning", "hello.txt", `^good morning\s*$`},
		{"Save the word banana in a new file called fruit.txt.", "fruit.txt", `^banana\s*$`},
		{"Which files are in the docs folder?", "", `budget\.md.*plan\.md|plan\.md.*budget\.md`},
		{"List the files in src.", "", `greet\.py.*version\.txt|version\.txt.*greet\.py`},
		{"In config.ini, replace alpha with beta.", "config.ini", `^\[server\]\nport = 8123\nhost = beta\s*$`},
		{"In src/greet.py, change helo to hello.", "src/greet.py", `^def greet\(\):\n    print\("hello"\)\s*$`},
		{"Which file mentions Miso?", "", `notes\.txt`},
		{"Which file contains the word Seoul?", "", `people\.csv`},
		{"Run the command `wc -c todo.txt` and tell me the number.", "", `\b27\b`},
		{"Run `cat src/version.txt` and tell me what it prints.", "", `2\.7\.1`},
		{"Add the line \"water plants\" to the end of todo.txt.", "todo.txt", `^buy milk\ncall Ann\npay rent\n+water plants\s*$`},
		{"Add the row Dan,Rome to the end of people.csv.", "people.csv", `^name,city\nAnn,Oslo\nBob,Lima\nCho,Seoul\n+Dan,Rome\s*$`},
		{"Read src/version.txt, then write that version number to release.txt.", "release.txt", `2\.7\.1`},
		{"Read docs/budget.md, then write the total to total.txt.", "total.txt", `9,?250`},
		{"What is the error in logs/app.log?", "", `quota`},
		{"What is the second item in todo.txt?", "", `call Ann`},
	}
}
