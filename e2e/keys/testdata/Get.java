import java.net.URI;
import java.net.http.*;

// Get prints a URL that needs the key.
public class Get {
    public static void main(String[] args) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(args[0])).header("Authorization", "Bearer " + System.getenv("WORK_TOKEN")).build();
        System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
