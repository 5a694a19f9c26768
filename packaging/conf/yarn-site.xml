<?xml version="1.0"?>
<!-- As it stands, this is a cluster of one machine, which listens only on loopback.
     See docs/configuration.md for the keys, and docs/cluster.md for more machines. -->
<configuration>
  <property>
    <name>heddle.state-dir</name>
    <value>/var/lib/heddle</value>
  </property>
  <property>
    <name>heddle.agent.manager-user</name>
    <value>heddle</value>
  </property>
</configuration>
