// Submits a manifest, repeats the call, waits for the verdict and reads an error. Usage: example MANIFEST KEY
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	sparkgate "sparkgate.local/sdk/go"
)

const namespace, name = "default", "pi-go"

func main() {
	file, err := os.ReadFile(os.Args[1])
	check(err)
	manifest, key := string(file), os.Args[2]

	configuration := sparkgate.NewConfiguration()
	configuration.Servers[0].URL = cmp.Or(os.Getenv("SPARKGATE_SERVER"), "http://127.0.0.1:8080")
	api := sparkgate.NewAPIClient(configuration).ApplicationsAPI
	ctx := context.Background()
	if token := os.Getenv("SPARKGATE_TOKEN"); token != "" {
		ctx = context.WithValue(ctx, sparkgate.ContextAccessToken, token)
	}

	// The same key means the same run, so the second call starts nothing.
	var run *sparkgate.Run
	for range 2 {
		result, _, err := api.Submit(ctx, namespace, name).Manifest(manifest).IdempotencyKey(key).Execute()
		check(err)
		run = result.Run
		if result.Replayed {
			fmt.Println("run", run.RunId, "replayed")
		} else {
			fmt.Println("run", run.RunId, "new")
		}
	}

	// Each call waits for up to 30 seconds.
	for !run.Final {
		run, _, err = api.GetRun(ctx, namespace, name, run.RunId).Until(sparkgate.UNTIL_FINAL).Execute()
		check(err)
	}
	fmt.Println("verdict", run.State)
	tail, _, err := api.Logs(ctx, namespace, name).RunId(run.RunId).TailLines(1).Execute()
	check(err)
	fmt.Print(tail)

	// The key belongs to a Submit, so Replace refuses it.
	_, _, err = api.Replace(ctx, namespace, name).Manifest(manifest).IdempotencyKey(key).Execute()
	if problem, ok := asProblem(err); ok && problem.Reason == sparkgate.ERRORREASON_IDEMPOTENCY_KEY_REUSED {
		fmt.Println("refused", problem.Status, problem.Reason)
	} else {
		check(err)
	}

	if run.State != sparkgate.STATE_SUCCEEDED {
		os.Exit(1)
	}
}

func asProblem(err error) (problem sparkgate.Problem, ok bool) {
	var refusal *sparkgate.GenericOpenAPIError
	if errors.As(err, &refusal) {
		problem, ok = refusal.Model().(sparkgate.Problem)
	}
	return problem, ok
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
