import java.util.List;
import java.util.Map;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * A small application, written against Hadoop's own client libraries.
 *
 * <p>"managed COMMAND" submits a shell command as a master. "unmanaged COMMAND" is the master
 * itself, and runs the command in one container. Both print how things ended.
 */
public class Submitter {
  private static final YarnConfiguration CONF = new YarnConfiguration();
  private static final Resource SIZE = Resource.newInstance(1024, 1);
  private static final long POLL_MS = 50;

  public static void main(String[] arguments) throws Exception {
    YarnClient client = YarnClient.createYarnClient();
    client.init(CONF);
    client.start();

    boolean unmanaged = arguments[0].equals("unmanaged");
    ContainerLaunchContext launch =
        ContainerLaunchContext.newInstance(
            Map.of(), Map.of("GREETING", "hello from {{NM_HOST}}"), List.of(arguments[1]), null, null, null);
    ApplicationSubmissionContext submission =
        client.createApplication().getApplicationSubmissionContext();
    submission.setUnmanagedAM(unmanaged);
    submission.setResource(SIZE);
    submission.setAMContainerSpec(launch);
    ApplicationId id = client.submitApplication(submission);

    if (unmanaged) {
      UserGroupInformation.getCurrentUser().addToken(client.getAMRMToken(id));
      beMaster(launch);
    }
    ApplicationReport report = client.getApplicationReport(id);
    while (report.getFinishTime() == 0) {
      Thread.sleep(POLL_MS);
      report = client.getApplicationReport(id);
    }
    System.out.printf(
        "%s %s after %d attempts: %s%n",
        id,
        report.getFinalApplicationStatus(),
        report.getCurrentApplicationAttemptId().getAttemptId(),
        report.getDiagnostics());
    System.exit(0);
  }

  private static void beMaster(ContainerLaunchContext launch) throws Exception {
    AMRMClient<AMRMClient.ContainerRequest> manager = AMRMClient.createAMRMClient();
    NMClient nodes = NMClient.createNMClient();
    manager.init(CONF);
    nodes.init(CONF);
    manager.start();
    nodes.start();
    manager.registerApplicationMaster("localhost", 0, "");
    manager.addContainerRequest(
        new AMRMClient.ContainerRequest(SIZE, null, null, Priority.newInstance(1)));

    Container container = manager.allocate(0).getAllocatedContainers().get(0);
    nodes.startContainer(container, launch);
    try {
      nodes.getContainerStatus(
          ContainerId.newContainerId(container.getId().getApplicationAttemptId(), 99),
          container.getNodeId());
    } catch (Exception refusal) {
      System.out.println("another container: " + refusal.getMessage());
    }

    List<ContainerStatus> ended = List.of();
    while (ended.isEmpty()) {
      Thread.sleep(POLL_MS);
      ended = manager.allocate(0.5f).getCompletedContainersStatuses();
    }
    System.out.println("container exited with " + ended.get(0).getExitStatus());
    manager.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "all done", "");
  }
}
