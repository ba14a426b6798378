// Submits many runs, follows them all on one WatchAll stream, and prints each verdict exactly once, even if the
// gateway restarts. The jobs are meant for the sandbox, where every tenth one fails.
package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "example/gen/sparkgate/v1"
)

const namespace = "default"

const manifest = `
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  labels: {batch: %q}
spec:
  type: Python
  mode: cluster
  sparkVersion: 4.0.1
  image: spark:4.0.1
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  driver:
    annotations:
      sandbox.sparkgate.dev/submit-takes: 10ms
      sandbox.sparkgate.dev/runs-for: 100ms
      sandbox.sparkgate.dev/exit-codes: "%d"
  executor: {}
`

func main() {
	runs := flag.Int("runs", 1000, "how many runs to submit")
	parallel := flag.Int("parallel", 100, "how many may be without a verdict at once")
	batch := flag.String("batch", strconv.FormatInt(time.Now().Unix(), 36), "the runs' label, and their key")
	flag.Parse()

	gateway := connect(cmp.Or(os.Getenv("SPARKGATE_SERVER"), "http://127.0.0.1:8080"))
	ctx := context.Background()
	if token := os.Getenv("SPARKGATE_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}

	unfinished := make(chan struct{}, max(*parallel, 1))
	go func() {
		for number := 1; number <= *runs; number++ {
			unfinished <- struct{}{}
			go submit(ctx, gateway, *batch, number)
		}
	}()

	// Every stream begins with all matching runs as they are now. So a verdict that was reached between two
	// streams is not lost, and one that was seen before comes again. The set is all the state that is needed.
	reported := map[string]bool{}
	retry("WatchAll", func() error {
		stream, err := gateway.WatchAll(ctx, &pb.WatchAllRequest{Namespace: namespace, LabelSelector: "batch=" + *batch})
		if err != nil {
			return err
		}
		for len(reported) < *runs {
			item, err := stream.Recv()
			if err != nil {
				return err
			}
			if run := item.GetRun(); item.GetSynced() {
				log.Printf("in sync, with %d verdicts so far", len(reported))
			} else if run.GetFinal() && !reported[run.GetRunId()] {
				reported[run.GetRunId()] = true
				fmt.Println(run.GetName(), run.GetRunId(), run.GetState())
				<-unfinished
			}
		}
		return nil
	})
}

func connect(server string) pb.GatewayClient {
	security := insecure.NewCredentials()
	address, secure := strings.CutPrefix(server, "https://")
	if secure {
		security = credentials.NewTLS(&tls.Config{})
	}
	pauses := backoff.DefaultConfig
	pauses.MaxDelay = 5 * time.Second
	connection, err := grpc.NewClient(strings.TrimPrefix(address, "http://"),
		grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: 10 * time.Second}),
		// Without pings, a gateway whose node has vanished looks like a quiet stream.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second}),
		// While the gateway is away, calls wait for it instead of failing.
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	if err != nil {
		log.Fatal(err)
	}
	return pb.NewGatewayClient(connection)
}

func submit(ctx context.Context, gateway pb.GatewayClient, batch string, number int) {
	exitCode := 0
	if number%10 == 0 {
		exitCode = 1
	}
	request := &pb.SubmitRequest{
		Namespace:      namespace,
		Name:           fmt.Sprintf("job-%s-%d", batch, number),
		IdempotencyKey: batch,
		Manifest:       fmt.Sprintf(manifest, batch, exitCode),
	}
	// A call that broke off may have been stored. Under the same key, its repeat finds that run.
	retry("Submit", func() error {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		_, err := gateway.Submit(ctx, request)
		return err
	})
}

// retry repeats a call for as long as the gateway is away or busy.
func retry(name string, call func() error) {
	for err := call(); err != nil; err = call() {
		if !retryable(err) {
			log.Fatalf("%s: %v", name, err)
		}
		log.Printf("%s will be repeated: %v", name, err)
		time.Sleep(time.Second)
	}
}

func retryable(err error) bool {
	failure := status.Convert(err)
	for _, detail := range failure.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetMetadata()["retryable"] == "true"
		}
	}
	// The error is the connection's, not the gateway's.
	return failure.Code() == codes.Unavailable || failure.Code() == codes.DeadlineExceeded
}
