// A MapReduce job whose one task, inside its ApplicationMaster, runs wordcount with that master's
// credentials, as Oozie's launcher does. Usage: INPUT OUTPUT QUEUE
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.examples.WordCount;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.*;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.util.GenericOptionsParser;

public class Parent {
  public static class Launch extends Mapper<Object, Text, Text, Text> {
    public void run(Context context) throws IOException, InterruptedException {
      Configuration given = context.getConfiguration();
      Job child = Job.getInstance();
      child.getConfiguration().set("mapreduce.job.queuename", given.get("mapreduce.job.queuename"));
      child.getConfiguration().set("mapreduce.job.ubertask.enable", "true");
      child.getConfiguration().setInt("mapreduce.job.ubertask.maxmaps", 9);
      child.getCredentials().addAll(Credentials.readTokenStorageFile(
          new java.io.File(System.getenv("HADOOP_TOKEN_FILE_LOCATION")), given));
      child.setMapperClass(WordCount.TokenizerMapper.class);
      child.setReducerClass(WordCount.IntSumReducer.class);
      child.setOutputKeyClass(Text.class);
      child.setOutputValueClass(IntWritable.class);
      FileInputFormat.addInputPaths(child, given.get("input"));
      FileOutputFormat.setOutputPath(child, new Path(given.get("output")));
      try {
        if (!child.waitForCompletion(true)) throw new IOException("the child has failed");
      } catch (ClassNotFoundException missing) {
        throw new IOException(missing);
      }
    }
  }

  public static void main(String[] words) throws Exception {
    Configuration configuration = new Configuration();
    String[] arguments = new GenericOptionsParser(configuration, words).getRemainingArgs();
    configuration.set("input", arguments[0]);
    configuration.set("output", arguments[1]);
    configuration.set("mapreduce.job.queuename", arguments[2]);
    configuration.set("mapreduce.job.ubertask.enable", "true");
    Job job = Job.getInstance(configuration, "parent");
    job.setMapperClass(Launch.class);
    job.setNumReduceTasks(0);
    job.setOutputFormatClass(NullOutputFormat.class);
    FileInputFormat.addInputPaths(job, arguments[0]);
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
