import java.security.PrivilegedExceptionAction;
import java.util.concurrent.Callable;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** Takes the manager's delegation tokens through their lives, and prints how each step went. */
public class Delegate {
  private static final YarnConfiguration CONF = new YarnConfiguration();

  public static void main(String[] arguments) throws Exception {
    String self = UserGroupInformation.getCurrentUser().getShortUserName();
    Token<?> token = obtain(self);
    System.out.println("owner: " + token.decodeIdentifier().getUser().getUserName());
    attempt("use", () -> holding(token, () -> client().getAllQueues()));
    attempt("beget", () -> holding(token, () -> obtain(self)));
    attempt("renew", () -> token.renew(CONF));
    attempt("renew another's", () -> obtain("somebody").renew(CONF));

    Token<?> forged = new Token<>(token.getIdentifier(), new byte[20], token.getKind(), token.getService());
    attempt("forge", () -> holding(forged, () -> client().getAllQueues()));
    attempt("renew a forgery", () -> forged.renew(CONF));
    token.cancel(CONF);
    attempt("use once cancelled", () -> holding(token, () -> client().getAllQueues()));
    System.exit(0);
  }

  private static YarnClient client() {
    YarnClient client = YarnClient.createYarnClient();
    client.init(CONF);
    client.start();
    return client;
  }

  private static Token<?> obtain(String renewer) throws Exception {
    return ConverterUtils.convertFromYarn(
        client().getRMDelegationToken(new Text(renewer)), ClientRMProxy.getRMDelegationTokenService(CONF));
  }

  /** As a user who has the token, and no ticket. */
  private static Object holding(Token<?> token, Callable<Object> step) throws Exception {
    UserGroupInformation holder = UserGroupInformation.createRemoteUser("holder");
    holder.addToken(token);
    return holder.doAs((PrivilegedExceptionAction<Object>) step::call);
  }

  private static void attempt(String name, Callable<Object> step) {
    try {
      step.call();
      System.out.println(name + ": done");
    } catch (Exception refusal) {
      System.out.println(name + ": " + ExceptionUtils.getRootCauseMessage(refusal));
    }
  }
}
