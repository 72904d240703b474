package toolcall

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// outputFolders are made by builds, tests and package managers, and can be made again.
	outputFolders = setOf(`node_modules bower_components dist build _build out output target bin obj vendor deps pods coverage htmlcov
		tmp temp .tmp .cache .build .output .next .nuxt .svelte-kit .astro .angular .expo .turbo .nx .parcel-cache .vite .docusaurus
		.nyc_output storybook-static playwright-report test-results _site __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox
		.venv venv .eggs .ipynb_checkpoints .gradle .dart_tool .stack-work dist-newstyle .zig-cache zig-out deriveddata cmakefiles .terraform`)
	outputFiles = strings.Fields(`*.egg-info *.pyc *.pyo *.o *.obj *.class *.tsbuildinfo *.log *.tmp *.out *.orig *.rej *.prof
		.coverage .eslintcache .ds_store cmake-build-* bazel-* build-* dist-* package-lock.json yarn.lock pnpm-lock.yaml`)
)

// isBuildOutput says whether a path within the checkout is, or lies below, something that a build made.
func isBuildOutput(file string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(file), "/"), func(name string) bool {
		return outputFolders[name] || matchesAny(outputFiles, name)
	})
}

// within makes a cleaned path relative to the checkout, if it is inside it.
func (a *analysis) within(file string) (relative string, inside bool) {
	if a.Root != "" {
		if file == a.Root {
			return ".", true
		}
		file = strings.TrimPrefix(file, a.Root+"/")
	}
	// A drive's letter, a home directory or a pattern that matches ".." leads elsewhere.
	return file, filepath.IsLocal(file) && !strings.ContainsAny(file, "$:") && file[0] != '~' && file[0] != '-' &&
		!slices.ContainsFunc(strings.Split(file, "/"), func(name string) bool { return segmentMatches(name, "..", true) })
}

// startIn sets the directory in which the call begins. Where the caller names no checkout, that directory stands for one.
func (a *analysis) startIn(dir string) {
	if dir == "" {
		return
	}
	a.dirs = nil
	a.enter(word{text: dir})
	a.start = a.dir
	if a.Root == "" && path.IsAbs(a.dir) && !holdsCredentials(strings.Split(strings.TrimSuffix(strings.ToLower(a.dir), "/"), "/"), false) &&
		!listed("/usr /usr/local /var /var/lib /opt /srv /mnt", a.dir) {
		a.Root = a.dir
	}
}

// staysInside says whether a word names a path in the checkout that passes a test, wherever the command may be by now.
func (a *analysis) staysInside(w word, test func(string) bool) bool {
	inside := func(dir string) (string, bool) { return a.within(resolve(dir, w.text)) }
	file, ok := inside(a.dir)
	return ok && !w.dynamic && w.text != "" && a.stepPath(a.dir, w.text) && test(file) &&
		!slices.ContainsFunc(a.dirs, func(dir string) bool { _, ok := inside(dir); return !ok })
}

func (a *analysis) onlyBuildOutput(files []word) bool {
	return len(files) > 0 && !slices.ContainsFunc(files, func(w word) bool { return !a.staysInside(w, isBuildOutput) })
}

// findsBuildOutput says whether all that find selects, by the tests before its action, is build output.
func (a *analysis) findsBuildOutput(roots, tests []word) bool {
	if a.onlyBuildOutput(roots) {
		return true
	}
	if len(roots) == 0 {
		roots = []word{{text: "."}}
	}
	if slices.ContainsFunc(roots, func(w word) bool { return !a.staysInside(w, func(string) bool { return true }) }) {
		return false
	}
	// Each alternative needs a name of its own.
	named := false
	for i, test := range tests {
		switch {
		case listed("-o -or ,", test.text):
			if !named {
				return false
			}
			named = false
		case listed("-name -iname", test.text) && i+1 < len(tests) && (i == 0 || !listed("! -not", tests[i-1].text)):
			named = named || isBuildOutput(tests[i+1].text)
		case test.text == "(" && i > 0 && listed("! -not", tests[i-1].text):
			return false
		}
	}
	return named
}
