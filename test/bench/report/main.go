// Report works the benchmark's figures out from its raw results, prints them as
// Markdown, and draws the chart.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/unmoor-io/unmoor/test/bench/result"
)

// results are the runs of each scenario.
type results map[result.Scenario][]result.Run

func main() {
	in := flag.String("in", "", "`directory` of the results")
	chart := flag.String("chart", "", "SVG `file` to write")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*in, *chart); err != nil {
		log.Fatal(err)
	}
}

func run(dir, chartFile string) error {
	if dir == "" || flag.NArg() > 0 {
		return errors.New("give the results' directory with -in, and no arguments")
	}
	all := results{}
	for _, scenario := range result.Scenarios {
		runs, err := result.Read(dir, scenario)
		if err != nil {
			return err
		}
		if len(runs) > 0 {
			all[scenario] = runs
		}
	}
	if len(all) == 0 {
		return fmt.Errorf("%s has no results", dir)
	}
	fmt.Print(tables(all))
	if chartFile == "" {
		return nil
	}
	return os.WriteFile(chartFile, []byte(chart(all)), 0o644)
}
