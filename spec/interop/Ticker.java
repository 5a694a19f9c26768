// A Flink job that never ends.
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

public class Ticker {
  public static void main(String[] arguments) throws Exception {
    StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment();
    environment.fromSequence(0, Long.MAX_VALUE).map(number -> {
      Thread.sleep(100);
      return number;
    }).sinkTo(new DiscardingSink<>());
    environment.execute("Ticker");
  }
}
