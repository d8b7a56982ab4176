// Release builds the image and the release archives. The Makefile runs it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/release"
)

var (
	versionFlag   = &cli.StringFlag{Name: "version", Required: true, Usage: "what unmoor --version prints"}
	imageFlag     = &cli.StringFlag{Name: "image", Required: true, Usage: "the image's name:tag"}
	archFlag      = &cli.StringFlag{Name: "arch", Required: true, Usage: "the image's architectures"}
	platformsFlag = &cli.StringFlag{Name: "platforms", Required: true, Usage: "the binary's platforms, such as linux/amd64"}
	distFlag      = &cli.PathFlag{Name: "dist", Required: true, Usage: "the directory to write to"}
)

func main() {
	app := &cli.App{
		Name: "release", Usage: "build what a user installs",
		Commands: []*cli.Command{
			{Name: "image", Usage: "write the image archive", Action: writeImage, Flags: []cli.Flag{versionFlag, imageFlag, archFlag, distFlag}},
			{Name: "push", Usage: "push the image", Action: pushImage, Flags: []cli.Flag{versionFlag, imageFlag, archFlag}},
			{Name: "package", Usage: "write the release archives", Action: writePackage, Flags: []cli.Flag{versionFlag, platformsFlag, distFlag}},
		},
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := app.RunContext(ctx, os.Args)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func writeImage(c *cli.Context) error {
	index, tag, err := buildImage(c)
	if err != nil {
		return err
	}
	path := filepath.Join(distFlag.Get(c), "unmoor-image.tar")
	if err := release.WriteImageArchive(path, index, tag); err != nil {
		return err
	}
	fmt.Printf("Wrote %s to %s\n", tag, path)
	return nil
}

func pushImage(c *cli.Context) error {
	index, tag, err := buildImage(c)
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	if err := release.Push(c.Context, index, tag); err != nil {
		return err
	}
	fmt.Printf("Pushed %s@%s\n", tag, digest)
	return nil
}

func writePackage(c *cli.Context) error {
	var platforms []release.Platform
	for _, word := range words(platformsFlag.Get(c)) {
		platform, err := release.ParsePlatform(word)
		if err != nil {
			return err
		}
		platforms = append(platforms, platform)
	}
	source, err := sourceOf(c)
	if err != nil {
		return err
	}
	names, err := source.Package(c.Context, platforms, distFlag.Get(c))
	for _, name := range names {
		fmt.Println("Wrote", filepath.Join(distFlag.Get(c), name))
	}
	return err
}

func buildImage(c *cli.Context) (v1.ImageIndex, name.Tag, error) {
	tag, err := name.NewTag(imageFlag.Get(c))
	if err != nil {
		return nil, tag, fmt.Errorf("the image must be name:tag: %w", err)
	}
	source, err := sourceOf(c)
	if err != nil {
		return nil, tag, err
	}
	index, err := source.Image(c.Context, words(archFlag.Get(c)))
	return index, tag, err
}

func sourceOf(c *cli.Context) (release.Source, error) {
	dir, err := repo.Path(".")
	return release.Source{Dir: dir, Version: versionFlag.Get(c)}, err
}

// words splits a list at spaces or commas.
func words(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
