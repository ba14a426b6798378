import dev.sparkgate.sdk.ApiClient;
import dev.sparkgate.sdk.ApiException;
import dev.sparkgate.sdk.api.ApplicationsApi;
import dev.sparkgate.sdk.api.ApplicationsApi.APIGetRunRequest;
import dev.sparkgate.sdk.api.ApplicationsApi.APILogsRequest;
import dev.sparkgate.sdk.api.ApplicationsApi.APIReplaceRequest;
import dev.sparkgate.sdk.api.ApplicationsApi.APISubmitRequest;
import dev.sparkgate.sdk.model.ErrorReason;
import dev.sparkgate.sdk.model.Problem;
import dev.sparkgate.sdk.model.Run;
import dev.sparkgate.sdk.model.RunResult;
import dev.sparkgate.sdk.model.State;
import dev.sparkgate.sdk.model.Until;
import java.nio.file.Files;
import java.nio.file.Path;

/** Submits a manifest, repeats the call, waits for the verdict and reads an error. Usage: Example MANIFEST KEY */
public class Example {
    static final String NAMESPACE = "default";
    static final String NAME = "pi-java";

    public static void main(String[] args) throws Exception {
        String manifest = Files.readString(Path.of(args[0]));
        String key = args[1];

        ApiClient client = new ApiClient();
        client.updateBaseUri(System.getenv().getOrDefault("SPARKGATE_SERVER", "http://127.0.0.1:8080"));
        String token = System.getenv().getOrDefault("SPARKGATE_TOKEN", "");
        if (!token.isEmpty()) {
            client.setRequestInterceptor(request -> request.header("Authorization", "Bearer " + token));
        }
        ApplicationsApi api = new ApplicationsApi(client);

        // The same key means the same run, so the second call starts nothing.
        Run run = null;
        for (int i = 0; i < 2; i++) {
            RunResult result = api.submit(APISubmitRequest.newBuilder()
                    .namespace(NAMESPACE).name(NAME).manifest(manifest).idempotencyKey(key).build());
            run = result.getRun();
            System.out.println("run " + run.getRunId() + (result.getReplayed() ? " replayed" : " new"));
        }

        // Each call waits for up to 30 seconds.
        while (!run.getFinal()) {
            run = api.getRun(APIGetRunRequest.newBuilder()
                    .namespace(NAMESPACE).name(NAME).runId(run.getRunId()).until(Until.FINAL).build());
        }
        System.out.println("verdict " + run.getState());
        System.out.print(api.logs(APILogsRequest.newBuilder()
                .namespace(NAMESPACE).name(NAME).runId(run.getRunId()).tailLines(1L).build()));

        // The key belongs to a Submit, so Replace refuses it.
        try {
            api.replace(APIReplaceRequest.newBuilder()
                    .namespace(NAMESPACE).name(NAME).manifest(manifest).idempotencyKey(key).build());
        } catch (ApiException error) {
            if (error.getResponseBody() == null) {
                throw error;
            }
            Problem problem = client.getObjectMapper().readValue(error.getResponseBody(), Problem.class);
            if (problem.getReason() != ErrorReason.IDEMPOTENCY_KEY_REUSED) {
                throw error;
            }
            System.out.println("refused " + problem.getStatus() + " " + problem.getReason());
        }

        System.exit(run.getState() == State.SUCCEEDED ? 0 : 1);
    }
}
