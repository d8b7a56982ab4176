module github.com/unmoor-io/unmoor

go 1.26.0
