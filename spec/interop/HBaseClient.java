// Uses the hbase-site.xml on its class path. Usage: write ROWS | read | watch | tables
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

public class HBaseClient {
  static final TableName TABLE = TableName.valueOf("rows");
  static final byte[] FAMILY = Bytes.toBytes("f");

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create())) {
      switch (arguments[0]) {
        case "write" -> write(connection, Integer.parseInt(arguments[1]));
        case "read" -> read(connection);
        case "watch" -> {
          while (true) {
            System.out.println(count(connection) + " rows");
            Thread.sleep(200);
          }
        }
        default -> System.out.println(connection.getAdmin().listTableNames().length + " tables in "
            + connection.getAdmin().getClusterMetrics().getHBaseVersion());
      }
    }
  }

  static void write(Connection connection, int count) throws Exception {
    TableDescriptor table = TableDescriptorBuilder.newBuilder(TABLE)
        .setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY)).build();
    connection.getAdmin().createTable(table, new byte[][] {Bytes.toBytes("3"), Bytes.toBytes("6")});
    List<Put> puts = new ArrayList<>();
    for (int row = 0; row < count; row++)
      puts.add(new Put(Bytes.toBytes("" + row)).addColumn(FAMILY, FAMILY, Bytes.toBytes("v" + row)));
    connection.getTable(TABLE).put(puts);
  }

  static int count(Connection connection) throws Exception {
    int right = 0;
    for (Result row : connection.getTable(TABLE).getScanner(FAMILY))
      right += Bytes.toString(row.value()).equals("v" + Bytes.toString(row.getRow())) ? 1 : 0;
    return right;
  }

  static void read(Connection connection) throws Exception {
    int right = count(connection);
    var metrics = connection.getAdmin().getClusterMetrics();
    System.out.println(right + " rows, " + metrics.getLiveServerMetrics().size() + " servers");
  }
}
